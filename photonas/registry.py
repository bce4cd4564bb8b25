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
}


@dataclass(frozen=True)
class Entry:
    """Something that a plugin offers, and the package that it came from."""

    value: Any
    package: str
    version: str = ""


class Registry:
    """Everything that the installed plugins offer, and the given plugin objects too."""

    def __init__(self, plugins: Iterable[object] = ()) -> None:
        self.entries: dict[str, dict[str, Entry]] = {kind: {} for kind in HOOKS}
        for point in sorted(entry_points(group="photonas"), key=lambda point: point.value):
            assert point.dist is not None
            try:
                plugin = point.load()
            except Exception as error:
                raise InputError(
                    f"The plugin package {point.dist.name} failed to import ({error!r}). "
                    "Mend it or uninstall it."
                ) from error
            self._add(plugin, point.dist.name, point.dist.version)
        for plugin in plugins:
            plugin = plugin() if isinstance(plugin, type) else plugin
            self._add(plugin, getattr(plugin, "__name__", type(plugin).__name__), "")

    def entry(self, kind: str, name: str) -> Entry:
        """A timing backend named as a suffix, such as ".toml", is `read(path)` for such files."""
        entries = self.entries[kind]
        if kind == "qpu" and (reader := entries.get(Path(name).suffix.lower())):
            return replace(reader, value=reader.value(Path(name)))
        if name not in entries or (kind == "qpu" and name.startswith(".")):
            raise unknown(kind, name, sorted(each for each in entries if each[:1].isalnum()))
        return entries[name]

    def get(self, kind: str, name: str) -> Any:
        return self.entry(kind, name).value

    def _add(self, plugin: object, package: str, version: str) -> None:
        manager = pluggy.PluginManager("photonas")
        manager.add_hookspecs(hookspecs)
        try:
            manager.register(plugin, package)
            manager.check_pending()
        except pluggy.PluginValidationError as error:
            raise InputError(
                f"The plugin package {package} has a faulty hook: {str(error).splitlines()[0]}. "
                f"The hooks take no argument, and are {', '.join(HOOKS.values())}."
            ) from error
        for kind, hook in HOOKS.items():
            try:
                offers = getattr(manager.hook, hook)()
            except Exception as error:
                raise InputError(f"The plugin package {package} failed in {hook}: {error!r}.") from error
            for offer in offers:
                if not isinstance(offer, Mapping):
                    raise InputError(f"In the plugin package {package}, {hook} must return a mapping.")
                for name, value in offer.items():
                    if rival := self.entries[kind].get(name):
                        raise InputError(
                            f"The plugin packages {rival.package} and {package} both offer the "
                            f"{kind} {name!r}. Rename one, or uninstall it."
                        )
                    self.entries[kind][name] = Entry(value, package, version)
