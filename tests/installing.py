"""Installing with pip, without the network and without touching this environment."""

import subprocess
import sys


def pip_install(source, target):
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    command = [sys.executable, "-m", "pip", "install", *offline, "--no-cache-dir", "--no-compile"]
    subprocess.run([*command, "--target", target, source], check=True)
    return target
