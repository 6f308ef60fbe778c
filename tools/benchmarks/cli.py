import click


@click.group()
def benchmark() -> None:
    """x"""
