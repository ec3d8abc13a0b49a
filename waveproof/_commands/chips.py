"""`waveproof chips`."""

import click

from waveproof._commands import common
from waveproof._targets import families


@click.command(epilog="\b\nExample:\n  waveproof chips --json")
@common.json_option
def command(as_json: bool) -> None:
    """List the chips that --mcpu takes."""
    rows = [
        {"name": name, "triple": family.TRIPLE, "description": description}
        for family in families()
        for name, description in family.chips().items()
    ]
    if as_json:
        common.print_json({"chips": rows})
    else:
        click.echo("\n".join("{name:17}{triple:20}{description}".format(**row) for row in rows))
