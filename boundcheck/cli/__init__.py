"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import io
import sys

import typer

from boundcheck.cli import catalogue, checks
from boundcheck.cli.options import Status
from boundcheck.errors import BoundcheckError

app = typer.Typer(
    help="Check theorems about stochastic gradient descent: is the bound true, and how tight is it?",
    epilog="Exit status: 0 nothing violated, 1 something violated, 2 bad input, 3 a hypothesis fails.",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("list")(catalogue.list_claims)
for command in (catalogue.show, checks.calc, checks.verify, checks.analyze):
    app.command()(command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a terminal may lack Greek letters
    try:
        app(prog_name="boundcheck")
    except BoundcheckError as error:
        from boundcheck.report.terminal import complain

        complain(f"error: {error}")
        sys.exit(Status.BAD_INPUT)
