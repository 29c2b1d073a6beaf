"""The command line: arguments in, one library call, report out.

Nothing heavy is imported until a command runs, so that `--help` answers at once.
"""

from biasvar.cli.app import main, run

__all__ = ["main", "run"]
