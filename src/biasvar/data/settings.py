"""scikit-learn's own check of an estimator's parameters, which it has no public name for."""

from __future__ import annotations

from typing import Any


def bad_setting(estimator: Any) -> str | None:
    """What scikit-learn would say against the parameters of one of its estimators, if anything."""
    if type(estimator).__module__.startswith("sklearn.") and hasattr(
        estimator, "_parameter_constraints"
    ):
        try:
            estimator._validate_params()
        except ValueError as error:
            return str(error)
    return None
