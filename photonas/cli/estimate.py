import json
from typing import Any

import click

import photonas
from photonas.wording import counted

ROWS = {
    "prep": "Setting the phases",
    "propagation": "Propagation",
    "detection": "Detection",
    "latency": "Control latency",
    "quantum": "Quantum part",
    "classical": "Classical part",
    "total": "Both parts",
    "setting": "Cloud's wait, on top",
}
UNITS = {"years": 3.156e7, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


@click.command("estimate")
@click.argument("run", required=False)
@click.option(
    "--samples",
    type=click.IntRange(1, 10**12),
    metavar="N",
    help="How many samples the totals are for. Default: the run's test set, or 1.",
)
@click.option(
    "--inputs",
    type=click.IntRange(1, 10_000),
    metavar="D",
    help="The paper's circuit for D inputs, in place of RUN.",
)
@click.option("--photons", type=click.IntRange(1), help="With --inputs. Default: half the modes.")
@click.option(
    "--shots",
    type=click.IntRange(1, 10**12),
    metavar="N",
    help="Post-selected events. Default: the run's, or 1000.",
)
@click.option(
    "--qpu", metavar="NAME", help="A device, or a profile's file. Default: the run's, or ascella."
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def command(as_json: bool, **options: Any) -> None:
    """Say whether a circuit fits a device, and what samples take and cost on each."""
    figures = photonas.estimate(**options)
    click.echo(json.dumps(figures, indent=2) if as_json else _as_text(figures))


def _as_text(figures: dict[str, Any]) -> str:
    fits = figures["fits"]
    lines = [
        f"The circuit {'fits' if fits else 'does not fit'} {figures['qpu']}: "
        f"the circuit has {figures['modes']} modes and {figures['photons']} photons."
        + (f" {figures['lack']}" if figures["lack"] else ""),
        "",
        f"{counted(figures['samples'], 'sample')}, without the queue:",
        *_table(figures["devices"]),
        "",
        "A job is one request to the device's cloud. You pay either in euros or in credits.",
        "ascella-eo is a proposed device, and ascella-paper only the paper's formula.",
        "",
        f"One sample on {figures['qpu']}, at {figures['shots']:,} shots (post-selected events)"
        + (":" if fits else ", were the device able to run it:"),
    ]
    for name, label in ROWS.items():
        if (ms := figures.get(f"{name}_ms")) is not None:
            line = f"  {label:20}{_number(ms):>18} ms"
            if (interval := figures.get(f"{name}_ci95_ms")) is not None:
                line += f" ± {_number(interval)} (95%)"
                line += f", or {_duration(ms / 1000)}" if ms > 1000 else ""
            lines.append(line)
    if figures["cost_eur"] is not None:
        lines.append(f"  {'Price':20}{_number(figures['cost_eur']):>18} €")
    lines.append(
        f"  {'Survival':20}{100 * figures['survival']:>18.4g} % of the events pass post-selection"
    )
    return "\n".join(
        [*lines, "", "Assumptions:", *(f"- {each}" for each in figures["assumptions"])]
    )


def _table(devices: list[dict[str, Any]]) -> list[str]:
    rows = [["Device", "Chip's time", "You wait", "Jobs", "Euros", "Credits", ""]]
    for each in devices:
        times = (_duration(each[key]) for key in ("chip_seconds", "total_seconds"))
        prices = (each[key] for key in ("total_cost_eur", "total_cost_credits"))
        numbers = ["none" if price is None else _number(price, 2) for price in prices]
        remark = "a circuit outlasts a job" if each["outlasts_job"] else ""
        remark = remark if each["fits"] else "does not fit"
        rows.append([each["qpu"], *times, f"{each['jobs']:,}", *numbers, remark])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for name, *cells, remark in rows:
        right = map(str.rjust, cells, widths[1:-1], strict=True)
        lines.append("  ".join(["", name.ljust(widths[0]), *right, remark]).rstrip())
    return lines


def _number(value: float, digits: int = 4) -> str:
    return f"{value:,.{digits}f}" if value < 1e9 else f"{value:.4g}"


def _duration(seconds: float) -> str:
    unit = next((unit for unit, size in UNITS.items() if seconds >= 2 * size), "seconds")
    return f"{seconds / UNITS[unit]:.3g} {unit}"
