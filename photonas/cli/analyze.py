import json
from collections.abc import Callable
from typing import Any

import click

import photonas
from photonas.cli.options import flags
from photonas.options import WORKERS


@click.command("analyze", params=flags(WORKERS))
@click.argument("run")
@click.argument("names", nargs=-1, metavar="[proxy|contribution|baseline|ladder]...")
@click.option("--seeds", type=int, help="How often `baseline` trains each model. Default: 3.")
@click.option("--data", metavar="DATA", help="The run's data, if it has moved.")
@click.option("--data-dir", metavar="DIR", help="Where a named dataset's files now lie.")
@click.option("--report/--no-report", default=True, help="Write report.html again. Default: yes.")
@click.option("--json", "as_json", is_flag=True, help="Print the results in full, as JSON.")
def command(run: str, names: tuple[str, ...], report: bool, as_json: bool, **options: Any) -> None:
    """Run the paper's analyses and the controls on a finished run.

    \b
    proxy:         how many epochs it takes to rank candidates.
    contribution:  what the circuit does to the samples.
    baseline:      did the circuit help? The model against its controls.
    ladder:        four hand-designed models, beside the searched one.

    Without a name, all that suit the run. Repeat the command to resume.
    """
    results = photonas.analyze(run, names, **{n: v for n, v in options.items() if v is not None})
    if as_json:
        click.echo(json.dumps(results, indent=2))
    else:
        from photonas.runs.run import snapshot

        plain = snapshot(run).metric.plain
        text = "\n\n".join("\n".join(_lines(name, each, plain)) for name, each in results.items())
        click.echo(text.replace("−", "-"))  # not every console has the minus sign
    if report:
        from photonas.report import write_report

        click.echo(f"Report: {write_report(run, classical=True)}", err=True)


def _lines(name: str, result: dict[str, Any], plain: Callable[..., str]) -> list[str]:
    lines = [f"{name}: {result['summary']}"]
    if result.get("interference"):
        lines.append(f"  {result['interference_summary']}")
    for model in result.get("models", {}).values():
        line = f"  {model['label']:25}{plain(model['score'])}"
        if "difference" in model:
            lead, low, high = (
                plain(each, "+") for each in (model["difference"], *model["interval"])
            )
            line += f"   lead {lead} ({low} to {high}): {model['verdict']}"
        lines.append(line)
    if result.get("constant_score") is not None:
        lines.append(f"  {'Constant answer':25}{plain(result['constant_score'])}")
    if len(seeds := result.get("seeds", ())) > 1:
        lines.append(f"  A network's score is the mean of {len(seeds)} trainings.")
    return lines + [f"  {note}" for note in result.get("notes", ())]
