import json
from typing import Any

import click

from photonas.errors import InputError

ROWS = {
    "prep": "Reconfiguration",
    "propagation": "Propagation",
    "detection": "Detection",
    "latency": "Latency",
    "quantum": "Quantum subtotal",
    "classical": "Classical part",
    "total": "Total",
}


@click.command("estimate")
@click.argument("run", required=False)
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
def command(
    run: str | None,
    inputs: int | None,
    photons: int | None,
    shots: int | None,
    qpu: str | None,
    as_json: bool,
) -> None:
    """Say whether a circuit fits a device, and what a sample takes and costs there."""
    from photonas.devices.estimate import estimate_inputs, estimate_run
    from photonas.runs.run import snapshot

    if inputs and not run:
        figures = estimate_inputs(inputs, qpu, photons=photons, shots=shots)
    elif run and not inputs:
        if photons:
            raise InputError("--photons goes with --inputs. A trained circuit has its own.")
        figures = estimate_run(snapshot(run), qpu, shots=shots)
    else:
        raise InputError("Give either a run's folder or --inputs.")
    click.echo(json.dumps(figures, indent=2) if as_json else _as_text(figures))


def _as_text(figures: dict[str, Any]) -> str:
    fits = figures["fits"]
    lines = [
        f"The circuit {'fits' if fits else 'does not fit'} {figures['qpu']}: "
        f"it has {figures['modes']} modes and {figures['photons']} photons."
        + (f" {figures['lack']}" if figures["lack"] else ""),
        "",
        f"One sample, at {figures['shots']:,} post-selected events"
        + (":" if fits else ", were the device able to run it:"),
    ]
    for name, label in ROWS.items():
        if (ms := figures.get(f"{name}_ms")) is not None:
            line = f"  {label:18}{_number(ms):>18} ms"
            if (interval := figures.get(f"{name}_ci95_ms")) is not None:
                line += f" ± {_number(interval)} (95%){_in_larger_units(ms)}"
            lines.append(line)
    if figures["cost_eur"] is not None:
        lines.append(f"  {'Price':18}{_number(figures['cost_eur']):>18} €")
    lines.append(
        f"  {'Survival':18}{100 * figures['survival']:>18.4g} % of the events pass post-selection"
    )
    return "\n".join(
        [*lines, "", "Assumptions:", *(f"- {each}" for each in figures["assumptions"])]
    )


def _number(value: float) -> str:
    return f"{value:,.4f}" if value < 1e9 else f"{value:.4g}"


def _in_larger_units(ms: float) -> str:
    units = {"years": 3.156e10, "days": 8.64e7, "hours": 3.6e6, "minutes": 6e4, "seconds": 1e3}
    return next((f", or {ms / size:.3g} {unit}" for unit, size in units.items() if ms > size), "")
