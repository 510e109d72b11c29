"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import gc
import io
import sys
import traceback

import click

from boundcheck.cli import (
    calc,
    catalogue,
    convergence,
    dimension,
    experiments,
    generalization,
    landscape,
    regression,
    report,
    searches,
    start,
    sweep,
    verify,
)
from boundcheck.cli.options import Status
from boundcheck.errors import BoundcheckError


@click.group(
    commands=[
        start.init,
        catalogue.list_claims,
        catalogue.show,
        calc.calc,
        verify.verify,
        report.report,
        sweep.sweep,
        landscape.analyze,
        searches.falsify,
        searches.advise,
        regression.run_tests,
        convergence.schedule,
        convergence.lojasiewicz,
        dimension.dimension,
        generalization.generalization,
        experiments.experiment,
        start.completion,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    epilog="Exit status: 0 nothing violated, 1 something violated, 2 bad input, 3 a hypothesis fails.",
)
@click.version_option(package_name="boundcheck")
def commands() -> None:
    """Check theorems about stochastic gradient descent: is the bound true, and how tight is it?

    Example: boundcheck init, and then boundcheck verify claim.toml --problem problem.toml
    """


for parameter in (parameter for command in commands.commands.values() for parameter in command.params):
    if parameter.name in ("claim", "claims", "paths", "sources"):
        parameter.type = start.ClaimName()


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a terminal may lack Greek letters
    # Scanning SymPy's objects for garbage, while importing and again at exit, is a fifth of a short command.
    gc.set_threshold(200_000)
    try:
        sys.exit(commands.main(prog_name="boundcheck", standalone_mode=False) or Status.FINE)
    except click.ClickException as error:
        error.show()
        sys.exit(Status.BAD_INPUT)
    except click.Abort:
        sys.exit(Status.INTERRUPTED)
    except BoundcheckError as error:
        from boundcheck.report.terminal import complain

        complain(f"error: {error}")
        sys.exit(Status.BAD_INPUT)
    except Exception:
        traceback.print_exc()
        sys.exit(Status.INTERNAL_ERROR)
    finally:
        gc.freeze()
