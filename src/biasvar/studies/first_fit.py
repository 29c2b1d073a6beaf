"""Where fits are costly, the smallest runs first and alone: it shows their time and any fault."""

from __future__ import annotations

from collections.abc import Sequence

from biasvar.data.learner import Learner
from biasvar.data.tensors import RAW, output_of
from biasvar.errors import BiasvarError
from biasvar.plans.fit import Failure, Fit, Stopped
from biasvar.studies.table import TableStudy


def look_at_first_fit(study: TableStudy, learners: Sequence[Learner], fits: Sequence[Fit]) -> None:
    """The fit is kept. A recipe's also shows what it predicts, which was only a guess."""
    for learner in [one for one in learners if one.is_recipe] or learners[:1]:
        output = RAW if learner.is_recipe else study.asked()
        for fit in sorted(fits, key=lambda fit: len(fit.train)):
            [[outcome]] = study.engine.run(study.data, output, [learner], [fit], keep=True)
            if not isinstance(outcome, Stopped):
                break
        if isinstance(outcome, Failure):
            if learner.is_recipe and not isinstance(outcome, Stopped):
                raise BiasvarError(f"{learner} failed on its first run: {outcome.reason}")
        elif output == RAW and study.data.classes is not None:
            study.settle(learner, output_of(outcome, study.data.y[fit.predict], study.data.classes))
