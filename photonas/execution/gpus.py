"""The GPUs that this process may use, and whether our kernels can run on them."""

import os
import re
import shutil
import sysconfig
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from photonas.errors import InputError, missing_extra

TRITON = (3, 3)
"""The first with `tl.gather`."""


def visible_gpus() -> list[str]:
    """Each as `CUDA_VISIBLE_DEVICES` would name it."""
    import torch

    count = torch.cuda.device_count()
    if not count:
        cause = (
            "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
            if torch.version.cuda
            else "This build of torch has no CUDA. Install one that has"
        )
        raise InputError(f"--device cuda finds no GPU. {cause}, or use --device cpu.")
    _check_triton()
    _check_capability(count)
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else [str(number) for number in range(count)]


def _check_triton() -> None:
    """Triton builds a C extension for each kernel, with the compiler and headers it finds so."""
    if not find_spec("triton"):
        raise missing_extra("--device cuda", "cuda")
    if tuple(map(int, re.findall(r"\d+", found := version("triton"))[:2])) < TRITON:
        raise InputError(
            f"--device cuda needs Triton {TRITON[0]}.{TRITON[1]} or later, and this is {found}. "
            "Install torch 2.7 or later, which brings it."
        )
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        raise InputError("--device cuda needs a C compiler. Install gcc, or name one in CC.")
    if not (header := Path(sysconfig.get_path("include"), "Python.h")).exists():
        raise InputError(
            f"--device cuda needs {header}. Install Python's headers: python3-dev on Debian."
        )


def _check_capability(count: int) -> None:
    import torch

    built = [int(each) for each in re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))]
    for gpu in range(count) if built else ():
        major, minor = torch.cuda.get_device_capability(gpu)
        if 10 * major + minor < min(built):
            raise InputError(
                f"GPU {gpu} is an sm_{major}{minor}, and this build of torch needs sm_{min(built)} "
                "or later. Install a build for that GPU, or use --device cpu."
            )
