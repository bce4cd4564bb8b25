from contextlib import suppress

import click


@click.command("dashboard")
@click.argument("run")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True)
def command(run: str, port: int) -> None:
    """Open the run in optuna-dashboard, on loopback only. Ctrl-C stops it."""
    from photonas.dashboard import open_server
    from photonas.runs.run import load

    with open_server(load(run), port) as server, suppress(KeyboardInterrupt):
        click.echo(f"http://127.0.0.1:{server.server_port}/")
        server.serve_forever()
