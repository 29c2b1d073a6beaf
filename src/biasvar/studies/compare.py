"""Several models on the same rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from biasvar.data.learner import Learner
from biasvar.data.limits import MOST_SWEEP_VALUES
from biasvar.errors import BiasvarError
from biasvar.plans.extent import Extent
from biasvar.results.comparison import Comparison
from biasvar.stats.constants import Constants
from biasvar.studies.side_by_side import on_table
from biasvar.studies.table import TableStudy

EVERY_TIE = Constants(contending=2)  # any model that is too close to call goes on to more rows


def compare(models: Mapping[str, Any], X: Any, y: Any, **common: Any) -> Comparison:
    """Decompose several models on the same training sets, with paired differences of their losses.

    Args:
        models: Names, each with a model as for `decompose`.
        X: As for `decompose`.
        y: The targets.
        **common: See `Options`.
    """
    if not isinstance(models, Mapping) or not 2 <= len(models) <= MOST_SWEEP_VALUES:
        raise BiasvarError(
            f"Give compare a dict of 2 to {MOST_SWEEP_VALUES:,} named models, such as "
            "{'tree': tree, 'ridge': ridge}."
        )
    names, learners = [str(name) for name in models], [Learner(m) for m in models.values()]
    with TableStudy("compare", learners, X, y, common, extent=Extent.SHAPE) as study:
        side = on_table(study, learners, EVERY_TIE)
        typed = ", ".join(f"{name!r}: {one}" for name, one in zip(names, learners, strict=True))
        return Comparison(
            run=study.run(f"{{{typed}}}"),
            **side.remarks,
            decompositions=dict(zip(names, side.decompositions, strict=True)),
            best=names[side.best],
            differences={name: side.difference(i, side.best) for i, name in enumerate(names)},
            table=side.table(names),
        )
