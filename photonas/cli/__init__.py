"""The command line. Commands import their work when they run, so that `--help` answers at once."""

import atexit
import gc
import io
import signal
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from photonas.errors import InputError, PhotonasError, without_passwords

COMMANDS = (
    "search",
    "train",
    "evaluate",
    "compare",
    "predict",
    "estimate",
    "analyze",
    "report",
    "dashboard",
    "export",
    "plugins",
)
RESUMING = "search", "train", "evaluate", "analyze", "predict"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            ctx.fail(f"Unknown command {cmd_name!r}. Valid names: {', '.join(COMMANDS)}.")
        return import_module(f"photonas.cli.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.NoSuchOption as error:
            params = error.ctx.command.params if error.ctx else []
            names = [
                name for p in params for name in p.opts + p.secondary_opts if name.startswith("--")
            ]
            _leave(f"Error: {error.format_message()} Valid options: {', '.join(names)}.", 2)
        except click.UsageError as error:
            raise click.UsageError(without_passwords(error.format_message()), error.ctx) from None
        except PhotonasError as error:
            _leave(f"Error: {error}", 2 if isinstance(error, InputError) else 1)
        except BrokenPipeError:
            raise
        except OSError as error:
            _leave(
                f"Error: {error}. What was finished is kept: mend this and repeat the command.", 1
            )
        except KeyboardInterrupt:
            resumes = ctx.invoked_subcommand in RESUMING
            _leave("Interrupted." + " Repeat the command to resume." * resumes, 130)


def _leave(message: str, status: int) -> NoReturn:
    click.echo(without_passwords(message), err=True)
    sys.exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="photonas")
def main() -> None:
    """Search for the best hybrid photonic quantum-classical model for a dataset."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a file or pipe may lack a character
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports make millions of objects and no garbage. Collections would only walk them.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A queue ends a job with SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
