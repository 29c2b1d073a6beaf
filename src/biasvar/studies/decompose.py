"""The terms of a model trained on all the rows of one table."""

from __future__ import annotations

from typing import Any

from biasvar.data.learner import Learner
from biasvar.plans.extent import Extent
from biasvar.results.decomposition import Decomposition
from biasvar.studies.build import table_decomposition
from biasvar.studies.measure import measure
from biasvar.studies.noise import (
    Noise,
    check_noise,
    known_noise,
    with_known_noise,
    with_noise_ceiling,
)
from biasvar.studies.table import TableStudy


def decompose(model: Any, X: Any, y: Any, *, noise: Noise = None, **common: Any) -> Decomposition:
    """Split the loss of the model, trained on all these rows, into variance and bias plus noise.

    Args:
        model: An estimator, any object with `fit` and `predict`, or a function of no arguments
            that returns one. It is copied for each fit, and never changed.
        X: An array, sparse matrix, list, or pandas or polars frame.
        y: The targets.
        noise: To tell bias from noise too: the noise as a loss (σ² for squared loss) if you know
            it, or `"estimate"` for a ceiling from strong reference models.
        **common: See `Options`.
    """
    check_noise(noise)
    learner = Learner(model)
    with TableStudy("decompose", [learner], X, y, common, extent=Extent.TERMS) as study:
        study.typed |= {} if noise is None else {"noise": repr(noise)}
        [measured] = measure(study, [learner])
        terms, warnings = measured.estimates.terms, list[str]()
        if (known := known_noise(noise)) is not None:
            terms, warnings = with_known_noise(terms, known)
        elif noise == "estimate":
            from biasvar.studies.remedies import try_other_families  # its models load slowly
            from biasvar.studies.track import Track

            trials = try_other_families(Track(study, measured))
            if trials.tried_rivals:
                terms = with_noise_ceiling(study, terms, trials.best_gain)
            warnings = trials.warnings
        return study.finished(table_decomposition(study, measured, terms, warnings=warnings))
