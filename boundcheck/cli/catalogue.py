"""The commands that describe claims."""

import click

from boundcheck.cli.options import json_option


@click.command("list")
@json_option
def list_claims(json: bool) -> None:
    """List the theorems in the catalogue.

    Example: boundcheck list
    """
    from boundcheck.claims.catalogue import catalogue
    from boundcheck.report import terminal

    if json:
        terminal.show_json({"claims": [entry._asdict() for entry in catalogue()]})
    else:
        rows = ([e.id, "true" if e.expect == "holds" else "false", e.title, e.source] for e in catalogue())
        terminal.show([terminal.table(["id", "status", "title", "source"], rows)])


@click.command
@click.argument("claim")
@json_option
def show(claim: str, json: bool) -> None:
    """Typeset one statement, with the meaning of its names. CLAIM is a catalogue id or a file.

    Example: boundcheck show stationary-error
    """
    from boundcheck.claims.files import load_claim
    from boundcheck.report import statement, terminal

    loaded = load_claim(claim)
    terminal.show_json(statement.as_dict(loaded)) if json else terminal.show(statement.statement(loaded))
