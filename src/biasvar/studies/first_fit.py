"""Where fits are costly, the smallest runs first and alone: it shows their time and any fault."""

from __future__ import annotations

from collections.abc import Sequence

from biasvar.data.learner import Learner
from biasvar.data.tensors import RAW, as_output
from biasvar.errors import BiasvarError
from biasvar.plans.fit import Failure, Fit, Stopped
from biasvar.studies.handed_in import out_of_order
from biasvar.studies.table import TableStudy


def look_at_first_fit(study: TableStudy, learners: Sequence[Learner], fit: Fit) -> None:
    """The fit is kept. A recipe's also shows what it predicts, which was only a guess."""
    for learner in [one for one in learners if one.is_recipe] or learners[:1]:
        output = RAW if learner.is_recipe else study.asked()
        [[outcome]] = study.engine.run(study.data, output, [learner], [fit], keep=True)
        if not learner.is_recipe or isinstance(outcome, Stopped):
            continue
        if not isinstance(outcome, Failure):
            study.settle(learner, outcome, fit.predict)
        if fault := fault_of(study, learner, fit):
            raise BiasvarError(f"{learner} failed on its first run: {fault}")


def fault_of(study: TableStudy, recipe: Learner, fit: Fit) -> str | None:
    """Of a fit that it has made."""
    [[raw]], [[outcome]] = (
        study.engine.run(study.data, output, [recipe], [fit]) for output in (RAW, study.asked())
    )
    if isinstance(outcome, Failure):
        return f"{outcome.reason.rstrip('.')}. {outcome.fix}".strip()
    assert not isinstance(raw, Failure)
    outputs = as_output(raw[fit.order], "probabilities", study.data.model_classes)
    if fault := out_of_order(study.data, fit.predict[fit.order], outputs):
        return f"its predictions don't go with their rows: {fault}. Correct its predict."
    return None
