"""The command that describes a problem."""

from pathlib import Path

import click

from boundcheck.cli.options import FILE, json_option, load, set_option


@click.command
@click.argument("problem", type=FILE)
@set_option
@json_option
def analyze(problem: Path, changes: tuple[str, ...], json: bool) -> None:
    """Show a problem's constants, its data and its absorbing sets.

    Example: boundcheck analyze examples/double-well.toml
    """
    from boundcheck.checks.analyze import analyze
    from boundcheck.report import results, terminal

    loaded = load(problem, changes)
    found = analyze(loaded)
    terminal.show_json(found.as_dict()) if json else terminal.show(results.analysis(loaded, found))
