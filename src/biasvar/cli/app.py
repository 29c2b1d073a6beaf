"""The program: parse the arguments, fulfil the request, and turn each failure into a status."""

from __future__ import annotations

import gc
import io
import os
import shlex
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from biasvar.cli import commands, logs, plans, probe
from biasvar.cli.request import Request, tell
from biasvar.errors import BiasvarError
from biasvar.version import __version__

BAD_INPUT, FAILED = 2, 3
INTERRUPTED, CLOSED_PIPE = 130, 141  # 128 + the signal's number

app = App(
    name="biasvar",
    help="Why a model errs (bias, variance, noise) and what will fix it, with intervals.",
    help_format="plaintext",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
)
COMMANDS: tuple[Callable[..., Request], ...] = (
    commands.demo,
    commands.diagnose,
    commands.decompose,
    commands.sweep,
    commands.curve,
    commands.compare,
    commands.simulate,
    plans.plan,
    plans.collect,
    logs.logs,
    probe.probe,
    commands.report,
)
for position, command in enumerate(COMMANDS):
    app.command(command, sort_key=position)


def run() -> NoReturn:
    """As a program of its own. Collecting garbage among the libraries would take 0.3 s of it."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with warnings.catch_warnings(), ExitStack() as undo:
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            if isinstance(out := sys.stdout, io.TextIOWrapper):  # help that is cut short has a "…"
                undo.callback(out.reconfigure, errors=out.errors)
                out.reconfigure(errors="replace")
            request, command = app(arguments), shlex.join(["biasvar", *arguments])
            failures = request.fulfil(command) if isinstance(request, Request) else []
        sys.stdout.flush()
    except CycloptsError as error:
        error.verbose = False
        usage = " ".join(["biasvar", *(error.command_chain or ()), "--help"])
        tell(f"Error: {error} See `{usage}`.")
        return BAD_INPUT
    except BiasvarError as error:
        tell(f"Error: {error}")
        return BAD_INPUT
    except MemoryError:
        tell(
            "Error: Memory ran out. Use fewer rows (--rows), columns (--drop) or workers (--jobs)."
        )
        return BAD_INPUT
    except KeyboardInterrupt:
        tell("Stopped.")
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain again.
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        return CLOSED_PIPE
    except Exception as error:
        if os.environ.get("BIASVAR_TRACEBACK"):
            raise
        tell(
            f"Error: biasvar did not expect this {type(error).__name__}: {error}. Run it again "
            "with BIASVAR_TRACEBACK=1 to see where it arose."
        )
        return 1
    if failures:
        tell(f"Failed, as --fail-on asks: {' and '.join(failures)}.")
    return FAILED if failures else 0
