import click


@click.command("plugins")
def command() -> None:
    """List what is installed, and from which package."""
    from photonas.registry import Registry

    for kind, entries in Registry().entries.items():
        for name, entry in entries.items():
            click.echo(f"{kind:9}{name:24} {entry.package} {entry.version}")
