"""Plugins that are installed, and what their authors are told when they are wrong."""

import sys

import pytest
from click.testing import CliRunner
from helpers import refused

import photonas
from photonas import InputError
from photonas.cli import main
from photonas.registry import Registry

HOOK = "import photonas\n@photonas.hookimpl\ndef {}:\n    {}\n"
MOONS = HOOK.format("photonas_datasets()", "return {'moons': print}")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay a package out as pip does."""
    monkeypatch.syspath_prepend(tmp_path)
    modules = []

    def install(package, source):
        module = package.replace("-", "_")
        modules.append(module)
        (tmp_path / f"{module}.py").write_text(source)
        record = tmp_path / f"{module}-1.2.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.2\n")
        (record / "entry_points.txt").write_text(f"[photonas]\nplugin = {module}\n")

    yield install
    for module in modules:
        sys.modules.pop(module, None)


def test_plugins_lists_each_offer_with_its_package(install):
    install("acme-data", MOONS)
    result = CliRunner().invoke(main, ["plugins"], catch_exceptions=False)
    lines = [line.split() for line in result.stdout.splitlines()]
    assert ["dataset", "moons", "acme-data", "1.2"] in lines
    built_in = {tuple(line[:2]) for line in lines if line[2] == "photonas"}
    assert built_in >= {
        *(("dataset", name) for name in ("digits", "mnist", "fashion-mnist")),
        *(("encoder", name) for name in ("sigmoid", "tanh", "clamp")),
        ("qpu", "ascella-paper"),
        ("proxy", "short-training"),
    }


def test_two_packages_that_claim_one_name(install):
    install("acme-data", MOONS)
    install("zenith-data", MOONS)
    assert "acme-data and zenith-data both offer the dataset 'moons'" in refused("plugins")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (MOONS.replace("moons", "digits"), "photonas and acme-data both offer the dataset"),
        (MOONS.replace("_datasets", "_dataset"), "Did you mean 'photonas_datasets'?"),
        ("import absent_dependency", "No module named 'absent_dependency'"),
        ("def broken(:", "SyntaxError"),
        (MOONS.replace("@photonas.hookimpl\n", ""), "lacks @photonas.hookimpl"),
        (MOONS.replace("()", "(folder)"), "takes no argument"),
        (MOONS.replace("return ", ""), "must return a mapping"),
        (MOONS.replace("'moons'", "2"), "must return a mapping"),
        (MOONS.replace("print", "1 / 0"), "photonas_datasets failed: ZeroDivisionError"),
        (MOONS.replace("print", "photonas.Dataset([], [])"), "'moons', which must be a function"),
        (MOONS.replace("datasets", "fitness_proxies"), "with the method `score`"),
        (
            HOOK.format(
                "photonas_timing_backends()", "return {'q': type('Q', (), {'estimate': 0})}"
            ),
            "must be an instance",
        ),
    ],
)
def test_a_faulty_package_is_named_with_the_cause(install, source, cause):
    install("acme-data", source)
    message = refused("plugins")
    assert "acme-data" in message and cause in message
    assert len(message.splitlines()) == 1


def test_a_search_is_refused_too_and_leaves_nothing(install, tmp_path):
    install("acme-data", "import absent_dependency")
    assert "acme-data" in refused("search", "digits", "--workers=0", "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_an_installed_module_may_also_be_passed(install):
    install("acme-data", MOONS)
    assert Registry([__import__("acme_data")]).entry("dataset", "moons").package == "acme-data"


class Chip:
    @photonas.hookimpl
    def photonas_timing_backends(self):
        return {".chip": lambda path: f"read from {path.name}"}


@pytest.mark.parametrize("plugin", [Chip, Chip()])
def test_a_backend_named_as_a_suffix_reads_such_files(plugin):
    registry = Registry([plugin])
    assert registry.get("qpu", "lab/mine.CHIP") == "read from mine.CHIP"
    assert registry.entry("qpu", "mine.chip").package == "Chip"
    with pytest.raises(InputError, match="Unknown qpu"):
        registry.get("qpu", ".chip")


def test_a_misspelt_name_gets_the_valid_ones():
    with pytest.raises(InputError, match=r"Did you mean 'ascella-paper'\? Valid names") as caught:
        Registry([Chip]).get("qpu", "ascela-paper")
    assert ".chip" not in str(caught.value)


def test_a_class_that_needs_arguments():
    class Needy(Chip):
        def __init__(self, address): ...

    with pytest.raises(InputError, match=r"Needy failed to start.*address"):
        Registry([Needy])


def test_a_modules_name_is_not_a_plugin():
    with pytest.raises(InputError, match="not 'my_plugin'"):
        Registry(["my_plugin"])
