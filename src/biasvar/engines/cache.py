"""Finished fits on disk, so that a study that was stopped goes on where it was.

A fit is made again when any of these has changed:

- the values of X, y, the weights, groups, time or `fit_params`;
- the fit's rows or seed;
- the model's parameters;
- the user's own code in the model: its classes and functions, and the globals that they use. Of a
  module that they use only as `config.NAME`, just those values count, and its file;
- any file of the packages that the model comes from or imports, even as it fits. Installing one of
  them again counts as a change, and so does a comment in one of the user's own modules. A string in
  the user's code that is the name of a module counts as an import;
- the version of Python, biasvar, NumPy, SciPy, pandas or scikit-learn;
- `shortcuts`, scikit-learn's settings, or torch's default dtype.

It doesn't follow what one library imports from another beyond the first step. A module that is used
whole, as in `getattr(config, name)`, brings in all of its values.

If the file of an imported module has changed since Python started, the code in memory may be older
than the file. Those fits then serve only that session, until a reload, and the result says so.
Outside Linux this sees only changes since the session's first study began.

An entry holds one fit's predictions, warnings and time, under a checksum. A damaged one is
refitted, and reading one runs no code. Failed fits are not kept.
"""

from __future__ import annotations

import hashlib
import io
import json
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import scipy
import sklearn
from numpy.typing import NDArray

from biasvar.data.dataset import Dataset
from biasvar.data.fingerprint import Fingerprint, UnreadableError
from biasvar.data.learner import Learner
from biasvar.data.libraries import parts, unfitted_copy
from biasvar.data.libraries.scikit_learn import grids_of
from biasvar.engines.batch import Batch
from biasvar.engines.isolation import Finished, global_seed, torch_floats
from biasvar.engines.packages import Packages
from biasvar.engines.shortcuts import depths
from biasvar.errors import BiasvarError
from biasvar.folders import check_writable
from biasvar.version import __version__

_VERSIONS = (sys.version, __version__, *(each.__version__ for each in (np, scipy, sklearn, pd)))


class Cache:
    """One file for each fit: a checksum, a line of JSON, and an `.npy` array.

    The line holds its warnings, and the seconds from which a resumed study sets its time limits.
    """

    def __init__(self, folder: str | PathLike[str], problems: dict[str, None]) -> None:
        """Trouble later on costs only the cache, and is added to `problems`."""
        try:
            self._folder = Path(folder).expanduser().resolve()
            self._folder.mkdir(parents=True, exist_ok=True)
            check_writable(self._folder)
        except (OSError, TypeError) as error:
            raise BiasvarError(
                f"The cache {folder!s} can't be used ({error}). Give a folder that can be written."
            ) from None
        self._problems, self._sources = problems, Packages()
        self._known: WeakKeyDictionary[Dataset | Learner, bytes | None] = WeakKeyDictionary()

    def keys(self, batch: Batch, *, shortcuts: bool) -> Iterator[tuple[tuple[int, int], str]]:
        """Each pair of a learner and a fit that can be kept, with its key.

        A tree that is cut from a deeper one depends on that depth too.
        """
        if (data := self._digest(batch.data)) is None:
            return
        settings = sklearn.get_config(), torch_floats()
        common = Fingerprint(_VERSIONS, settings, batch.output, shortcuts).digest + data
        fits = [
            Fingerprint(fit.train, fit.predict, int(fit.seed), fit.stages).digest
            for fit in batch.fits
        ]
        deepest = depths.cut_from(batch) if shortcuts else {}
        for i, learner in enumerate(batch.learners):
            if model := self._digest(learner):
                model += str(deepest.get(i, "")).encode()
                for j, fit in enumerate(fits):
                    yield (i, j), hashlib.sha256(common + model + fit).hexdigest()

    def _digest(self, thing: Dataset | Learner) -> bytes | None:
        if thing not in self._known:
            try:
                held = Fingerprint(_essence(thing))
                self._known[thing] = held.digest + self._sources.digest(held.modules, held.names)
            except (UnreadableError, OSError) as error:
                self._known[thing] = None
                self._problems[f"The cache was not used, as a change can't be seen: {error}"] = None
            for package in self._sources.changed:
                self._problems[
                    f"The files of {package} have changed since Python started, so the cache "
                    "keeps these fits only for this session. Restart Python to keep them for good."
                ] = None
        return self._known[thing]

    def read(self, key: str) -> Finished | None:
        """`None` if the entry is absent or damaged."""
        try:
            entry = self._path(key).read_bytes()
            if entry[:32] != _checksum(key, entry[32:]):
                return None
            content = io.BytesIO(entry[32:])
            remarks = json.loads(content.readline())
            return Finished(np.load(content, allow_pickle=False), **remarks)
        except (OSError, TypeError, ValueError):
            return None

    def write(
        self, key: str, predictions: NDArray, warnings: Sequence[str], seconds: float = 0
    ) -> None:
        content, draft = io.BytesIO(), self._folder / f"{uuid.uuid4().hex}.part"
        remarks = {"warnings": warnings, "seconds": seconds}
        content.write(json.dumps(remarks).encode() + b"\n")
        np.save(content, predictions, allow_pickle=False)
        try:
            draft.write_bytes(_checksum(key, content.getvalue()) + content.getvalue())
            draft.replace(self._path(key))
        except OSError as error:
            self._problems[f"Some fits could not be kept in the cache: {error.strerror}"] = None
            with suppress(OSError):
                draft.unlink()

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.fit"


def _essence(thing: Dataset | Learner) -> Any:
    if isinstance(thing, Dataset):
        return vars(thing)
    with global_seed(0):  # a factory may draw a network's first weights
        model = unfitted_copy(thing.factory() if thing.factory else thing.template)
    # SciPy's distributions hold a copy of NumPy's global generator, which a search never uses.
    for grid in (grid for search in parts(model) for grid in grids_of(search)):
        for values in grid.values():
            if hasattr(values, "rvs") and hasattr(values, "random_state"):
                values.random_state = 0
    return model, thing.factory, thing.keep_seed


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()
