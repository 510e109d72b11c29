"""The commands that describe claims."""

from boundcheck.cli.options import ClaimArgument, Json


def list_claims(json: Json = False) -> None:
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


def show(claim: ClaimArgument, json: Json = False) -> None:
    """Typeset one statement, with the meaning of its names.

    Example: boundcheck show stationary-error
    """
    from boundcheck.claims.files import load_claim
    from boundcheck.report import statement, terminal

    loaded = load_claim(claim)
    terminal.show_json(statement.as_dict(loaded)) if json else terminal.show(statement.statement(loaded))
