"""Finding plugins, and looking up what they offer by name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import pluggy

from photonas import hookspecs
from photonas.errors import InputError, unknown

HOOKS = {
    "dataset": "photonas_datasets",
    "encoder": "photonas_encoders",
    "qpu": "photonas_timing_backends",
    "proxy": "photonas_fitness_proxies",
    "family": "photonas_families",
    "metric": "photonas_metrics",
}
METHODS = {"qpu": "estimate", "proxy": "score", "metric": "fitness"}
"""What the core calls on an offer. The other kinds, and readers of files, are functions."""


@dataclass(frozen=True)
class Entry:
    """Something that a plugin offers, and the package that it came from."""

    value: Any
    package: str
    version: str = ""

    @property
    def built_in(self) -> bool:
        return self.package == "photonas"


class Registry:
    """Everything that the installed plugins offer, and the given plugin objects too."""

    def __init__(self, plugins: Iterable[object] = ()) -> None:
        self.entries: dict[str, dict[str, Entry]] = {kind: {} for kind in HOOKS}
        found = _installed()
        for plugin in plugins:
            if isinstance(plugin, str | Mapping):
                raise InputError(f"A plugin is a module or an object with hooks, not {plugin!r}.")
            if not any(plugin is known for known, *_ in found):
                found.append((plugin, plugin_name(plugin), ""))
        for plugin, package, version in found:
            for kind, name, value in offers(plugin, package):
                if rival := self.entries[kind].get(name):
                    raise InputError(
                        f"The plugins {rival.package} and {package} both offer the {kind} "
                        f"{name!r}. Rename one, or remove it."
                    )
                self.entries[kind][name] = Entry(value, package, version)

    def entry(self, kind: str, name: str) -> Entry:
        """A timing backend named as a suffix, such as ".toml", is `read(path)` for such files."""
        entries = self.entries[kind]
        if kind == "qpu" and (reader := entries.get(Path(name).suffix.lower())):
            return replace(reader, value=reader.value(Path(name)))
        if name not in entries or (kind == "qpu" and is_reader(name)):
            error = unknown(kind, name, sorted(each for each in entries if not is_reader(each)))
            raise InputError(f"{error} If a plugin offers it, install that or pass it in plugins=.")
        return entries[name]

    def get(self, kind: str, name: str) -> Any:
        return self.entry(kind, name).value

    def all(self, kind: str) -> dict[str, Any]:
        return {name: entry.value for name, entry in self.entries[kind].items()}


def is_reader(name: str) -> bool:
    """An offer named as a suffix reads such files, and one named "/" reads folders."""
    return name.startswith((".", "/"))


def plugin_name(plugin: object) -> str:
    return getattr(plugin, "__name__", type(plugin).__name__)


def offers(plugin: object, package: str) -> list[tuple[str, str, Any]]:
    """The kind, name and value of all that a module, a class or an instance offers."""
    hooks = _hooks(plugin, package)
    found = []
    for kind, hook in HOOKS.items():
        where = f"In the plugin {package}, {hook}"
        # One by one: called together, pluggy would drop the None of a forgotten `return`.
        for implementation in getattr(hooks, hook).get_hookimpls():
            try:
                offer = implementation.function()
            except Exception as error:
                raise InputError(f"{where} failed: {error!r}.") from error
            if not isinstance(offer, Mapping) or not all(isinstance(n, str) and n for n in offer):
                raise InputError(f"{where} must return a mapping from names to what it offers.")
            for name, value in offer.items():
                if fault := _fault(kind, name, value):
                    raise InputError(f"{where} offers {name!r}, which {fault}.")
                found.append((kind, name, value))
    return found


def _fault(kind: str, name: str, value: object) -> str | None:
    if kind == "family":
        if not (isinstance(value, type) and hasattr(value, "has_epochs")):
            return "must be a subclass of photonas.Family or photonas.NetworkFamily"
        lacking = sorted(getattr(value, "__abstractmethods__", ()))
        return f"lacks the method `{lacking[0]}`" if lacking else None
    method = None if is_reader(name) else METHODS.get(kind)
    if method is None:
        return None if callable(value) else "must be a function"
    if isinstance(value, type) or not hasattr(value, method):
        return f"must be an instance with the method `{method}`"
    return None


def _hooks(plugin: object, package: str) -> pluggy.HookRelay:
    manager = pluggy.PluginManager("photonas")
    manager.add_hookspecs(hookspecs)
    try:
        plugin = plugin() if isinstance(plugin, type) else plugin
    except Exception as error:
        raise InputError(f"The plugin {package} failed to start: {error!r}.") from error
    try:
        manager.register(plugin, package)
    except pluggy.PluginValidationError as error:
        detail = "; ".join(str(error).splitlines())
        raise InputError(f"In the plugin {package}, a hook takes no argument. {detail}.") from error
    marked = [caller.name for caller in manager.get_hookcallers(plugin) or ()]
    try:
        manager.check_pending()
    except pluggy.PluginValidationError as error:
        advice = unknown("hook", min(set(marked) - set(HOOKS.values())), HOOKS.values())
        raise InputError(f"The plugin {package} has a misspelt hook. {advice}") from error
    for hook in HOOKS.values():
        if hasattr(plugin, hook) and hook not in marked:
            raise InputError(f"In the plugin {package}, {hook} lacks @photonas.hookimpl.")
    return manager.hook


def _installed() -> list[tuple[object, str, str]]:
    """Each plugin with its package and version: the built-ins, then the others by name."""
    points = [(p.dist.name, p.dist.version, p) for p in entry_points(group="photonas") if p.dist]
    points.sort(key=lambda each: (each[0] != "photonas", each[0], each[2].value))
    found = []
    for package, version, point in points:
        try:
            found.append((point.load(), package, version))
        except Exception as error:
            raise InputError(
                f"The plugin {package} failed to import ({error!r}). Mend it or uninstall it."
            ) from error
    return found
