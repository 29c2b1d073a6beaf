"""The `logs` command. Like `commands`, it imports nothing heavy."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import biasvar as bv
from biasvar.cli import options
from biasvar.cli.options import COLUMNS, STUDY, Output
from biasvar.cli.request import Request

Column = Annotated[str | None, Parameter(group=COLUMNS)]


def logs(
    files: Annotated[list[Path], options.REPEATED, Parameter(group=COLUMNS)],
    /,
    *,
    target_loss: Annotated[float | None, Parameter(group=STUDY)] = None,
    train: Column = None,
    validation: Column = None,
    first_epoch: Annotated[Literal[0, 1] | None, Parameter(group=COLUMNS)] = None,
    output: Output = options.NO_FILES,
) -> Request:
    """Read a training log: the best epoch, and whether the loss overfits, falls or has diverged.

    Args:
        files: Logs or their folders: of Keras, Lightning, Hugging Face or your own loop.
        target_loss: The loss that would be good enough.
        train: The column of the training loss, where its name doesn't show it.
        validation: The same for the validation loss.
        first_epoch: The number that the log gives to its first epoch, where it doesn't show it.
    """
    from biasvar.data.logs.files import log_file

    columns = {"train": train, "validation": validation, "first_epoch": first_epoch}
    study: partial = partial(bv.diagnose_log, files, target_loss=target_loss)
    inputs = [log_file(path) for path in files]
    return Request(partial(study, **columns), output, inputs, target_loss is not None)
