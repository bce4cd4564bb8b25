"""The analyses that there are, and which runs each can be made on."""

from photonas.families.photonic import Photonic
from photonas.runs.snapshot import Snapshot

NAMES = ("proxy", "contribution", "baseline", "ladder")
SEEDS = 3


def obstacle(run: Snapshot, name: str) -> str | None:
    """Why the analysis cannot be made on this run, as the rest of a sentence about it."""
    family = run.settings.family
    if name == "proxy":
        has_epochs = run.registry.get("family", family).has_epochs
        return None if has_epochs else f"is about epochs, and the family {family!r} has none"
    if name == "baseline" and not issubclass(run.registry.get("family", family), Photonic):
        return f"is about the built-in families with a circuit, and this run's is {family!r}"
    if name != "baseline" and family != "hybrid":
        return f"is about the family 'hybrid', and this run's is {family!r}"
    if name in ("baseline", "ladder") and run.result and not run.result.test_size:
        return "compares models on the test rows, and this run has no test rows"
    return None
