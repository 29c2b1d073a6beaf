"""Why a model errs, and what will fix it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from biasvar.data.learner import Learner
from biasvar.plans.extent import Extent
from biasvar.results.diagnosis import Diagnosis
from biasvar.stats.scoring import Piece
from biasvar.studies import build
from biasvar.studies.capacity import capacity
from biasvar.studies.entries import Wishes
from biasvar.studies.interim import say_interim
from biasvar.studies.label_doubt import label_doubt
from biasvar.studies.measure import LIKELY_CHANGES, measure
from biasvar.studies.noise import Noise, bound_noise
from biasvar.studies.places import hotspots
from biasvar.studies.question import Question
from biasvar.studies.regime import judge, threshold_regime
from biasvar.studies.remedies import Trials, try_remedies
from biasvar.studies.table import TableStudy
from biasvar.studies.track import Track
from biasvar.studies.view import View

TERMS_SHARE = 0.5  # of a budget or a time. The rest is for remedies


def diagnose(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    target_loss: float | None = None,
    target_score: float | None = None,
    noise: Noise = "estimate",
    remedies: Mapping[str, Any] | None = None,
    other_families: bool = True,
    **common: Any,
) -> Diagnosis:
    """Split the model's loss, name its regime, and fit and measure what could lower it.

    Args:
        model: As for `decompose`.
        X: As for `decompose`.
        y: The targets.
        target_loss: A loss that is good enough. It adds the classic reading of train and test
            loss against it.
        target_score: With a scorer, the same as a score, such as an AUC of 0.9.
        noise: The noise as a loss (σ² for squared loss) if you know it. By default the best model
            found sets a ceiling on it. With `None`, bias is not told from noise.
        remedies: Your own ideas, as models by name. Each is raced on the same rows, and listed.
        other_families: `False` tries only changes to your model, and your own ideas.
        **common: See `Options`.
    """
    learner, wishes = Learner(model), Wishes.of(remedies, other_families)
    targets: dict[str, Any] = {"target_loss": target_loss, "target_score": target_score}
    return diagnose_learner(learner, X, y, common, **targets, noise=noise, wishes=wishes)


def diagnose_learner(
    learner: Learner,
    X: Any,
    y: Any,
    common: Mapping[str, Any],
    *,
    wishes: Wishes | None = None,
    view: View | None = None,
    **wanted: Any,
) -> Diagnosis:
    """Measure, try remedies, and conclude. `wanted` are the fields of a `Question`."""
    question, wishes = Question.of(**wanted), wishes or Wishes()
    with TableStudy(
        "diagnose", [learner], X, y, common, view, share=TERMS_SHARE, extent=Extent.TERMS
    ) as study:
        question.note_in(study)
        study.typed |= {"remedies": "remedies"} if wishes.ideas else {}
        study.typed |= {} if wishes.other_families else {"other_families": "False"}
        wishes.check(study)

        [measured] = measure(study, [learner])
        if learner.takes_positions and not (allowance := study.engine.allowance).is_limited:
            allowance.limit(allowance.spent + LIKELY_CHANGES + 2 * len(wishes.ideas))
        say_interim(track := Track(study, measured), wishes)
        trials = try_remedies(track, wishes, question.floor)
        return concluded(track, trials, question)


def concluded(track: Track, trials: Trials, question: Question) -> Diagnosis:
    """Bound the noise, judge, and build the result."""
    study, measured, noise = track.study, track.measured, question.noise
    plain, doubt = measured.estimates.terms, label_doubt(track, trials.runners)
    target_loss = question.loss_wanted(study)
    shift = measured.shift.amount if measured.shift else None
    terms, warnings = bound_noise(study, plain, noise, trials.best_gain)
    verdict = judge(terms, study.scoring.baseline, trials, target_loss, shift)
    trials = trials.without_remedies() if verdict.regime == "no_signal" else trials

    shown = plain if noise is None else terms
    decomposition = build.table_decomposition(study, measured, shown, warnings=warnings)
    decomposition = build.with_probabilities(study, decomposition, _own_chances(track, trials))
    diagnosis = Diagnosis(
        run=decomposition.run,
        warnings=decomposition.warnings,
        notes=decomposition.notes,
        decomposition=decomposition,
        regime=verdict.regime,
        obstacle=verdict.obstacle,
        threshold_regime=threshold_regime(terms, target_loss),
        target_loss=target_loss,
        remedies=trials.helped,
        tried=trials.did_not,
        untried=trials.untried,
        rivals=trials.rivals,
        curve=build.curve(study, measured, trials.history, (), question.floor, target_loss),
        hotspots=hotspots(study, decomposition, measured.estimates.row_gaps),
        capacity=capacity(study, measured),
        label_doubt=doubt.by_row,
        wrong_labels=doubt.wrong if trials.tried_rivals else None,  # a weak model errs as surely
    )
    return study.finished(diagnosis)


def _own_chances(track: Track, trials: Trials) -> list[Piece]:
    """The user's held-out probabilities, if they were fitted to choose a threshold."""
    learner = track.measured.learner
    own = (one for one in trials.runners if one.learner is learner and learner.has_probabilities)
    fits = (fit for one in own if one.is_tuned for fit in one.raw.items() if fit[0] in one.outputs)
    return [(track.held(i), raw[: len(track.held(i))]) for i, raw in fits]
