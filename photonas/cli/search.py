from typing import Any

import click

import photonas
from photonas.cli.options import TRAINING, with_options


@click.command("search")
@with_options(TRAINING)
@click.option("--population", type=int, help="Candidates in a generation.")
@click.option("--generations", type=int, help="A larger number extends a finished search.")
@click.option(
    "--sampler", metavar="ga|tpe|nsga2|random", help="Default: ga, our genetic algorithm."
)
@click.option("--proxy", metavar="NAME", help="The plugin that measures fitness.")
@click.option("--proxy-rows", type=int, help="Training rows that the proxy trains on.")
@click.option("--proxy-epochs", type=int, help="Epochs that it trains for.")
@click.option("--finalists", type=int, help="Candidates that are ranked again, on a longer budget.")
@click.option("--pareto/--no-pareto", default=None, help="Search the score against a cost.")
@click.option(
    "--against",
    metavar="time|parameters",
    help="That cost: time on the device, which is the default, or the model's size.",
)
@click.option("--storage", metavar="URL", help="An Optuna database that also receives the study.")
def command(**options: Any) -> None:
    """Search, then train the winner in full.

    DATA is a dataset's name, a table or a folder of images. Repeat the command to resume.
    """
    run = photonas.search(**options)
    from photonas.report.summary import summary

    click.echo(summary(run))
