"""Run a command's study and deliver its result: check the outputs first, and keep them clean."""

from __future__ import annotations

import ctypes
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from biasvar.cli.options import Output
from biasvar.errors import INTERRUPTED, BiasvarError
from biasvar.folders import check_writable
from biasvar.report.words import inert
from biasvar.results.base import Result

STDOUT = Path("-")
NO_TARGET = "--fail-on target needs a target. Give --target-loss or --target-score to a study."
FAILURES = {"warning": "there is a warning", "target": "the target is not met"}


def _as_json(result: Result) -> str:
    return json.dumps(result.to_dict(), indent=2, allow_nan=False) + "\n"


def _write_json(result: Result, path: Path) -> None:
    from biasvar.results.files import replacing

    with replacing(path) as file:
        file.write(_as_json(result).encode())


WRITERS: dict[str, Callable] = {"html": Result.to_html, "json": _write_json, "save": Result.save}


@dataclass(frozen=True)
class Request:
    """What a command returns: how to make its result, where that goes, and the files it reads."""

    make: Callable[[], Result]
    output: Output
    inputs: Sequence[Path | None] = ()
    has_target: bool = False
    """Whether its result may have one."""
    has_rows: bool = False
    """Whether it can show their features."""
    is_repeatable: bool = True
    """Whether the command makes its result, and takes the flags that correct a leak."""

    def fulfil(self, command: str) -> list[str]:
        """Returns what `--fail-on` found."""
        files, output = self._checked_files(), self.output
        if "target" in output.fail_on and not self.has_target:
            raise BiasvarError(NO_TARGET)
        if output.show_features and not (self.has_rows and output.html):
            raise BiasvarError(
                "--show-features is for the page of diagnose or decompose, with --html."
            )
        with _prints_diverted():
            result = self.make()
        if result.run.command is None and self.is_repeatable:
            result = replace(result, run=replace(result.run, command=command))
        result = result.anyway() if output.anyway else result
        if "target" in output.fail_on and result.meets_target is None:
            raise BiasvarError(NO_TARGET)
        # Files first, so that a closed pipe costs none of them, and a full disk not the summary.
        failures = []
        for option, path in files.items():
            try:
                WRITERS[option](result, path)
            except BiasvarError as error:
                failures.append(error)
        if self.output.json == STDOUT:
            sys.stdout.write(_as_json(result))
        else:
            from biasvar.report.text import show

            show(result)
        sys.stdout.flush()
        if failures:
            raise failures[0]
        if files:
            tell(f"Wrote {', '.join(map(str, files.values()))}.")
        if INTERRUPTED in result.warnings:
            raise KeyboardInterrupt
        found = {"warning": bool(result.warnings), "target": not result.meets_target}
        return [FAILURES[name] for name in dict.fromkeys(output.fail_on) if found[name]]

    def _checked_files(self) -> dict[str, Path]:
        given = {option: path for option in WRITERS if (path := getattr(self.output, option))}
        files = {o: path.expanduser() for o, path in given.items() if (o, path) != ("json", STDOUT)}
        taken = {path.expanduser(): "an input" for path in self.inputs if path}
        for option, path in files.items():
            if str(path).startswith("-"):
                raise BiasvarError(f"--{option} needs a file's name, not {str(path)!r}.")
            try:
                if clash := next((taken[other] for other in taken if _same(path, other)), None):
                    raise _unwritable(option, path, f"it is also {clash}")
                if path.is_file() or path.is_dir():
                    path.open("ab").close()
                if not path.is_char_device() and not path.is_fifo():
                    check_writable(path.resolve().parent)
            except FileNotFoundError:
                raise _unwritable(option, path, "its folder does not exist") from None
            except OSError as error:
                raise _unwritable(option, path, error.strerror) from None
            taken[path] = f"the file for --{option}"
        return files


def tell(message: str) -> None:
    """Print one paragraph on standard error, with no character that could steer a terminal."""
    with suppress(BrokenPipeError):
        print(inert(message, sys.maxsize), file=sys.stderr)


def _same(path: Path, other: Path) -> bool:
    both_exist = path.exists() and other.exists()
    return path.samefile(other) if both_exist else path.resolve() == other.resolve()


def _unwritable(option: str, path: Path, cause: str | None) -> BiasvarError:
    return BiasvarError(f"Can't write --{option} {str(path)!r}: {cause}. Choose another path.")


@contextmanager
def _prints_diverted() -> Iterator[None]:
    """Send what a model prints, from Python, C or a worker process, to standard error."""
    sys.stdout.flush()
    real = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)  # C keeps a buffer of its own
        os.dup2(real, 1)
        os.close(real)
