"""A study on one table: its checked rows, their structure, and how predictions are judged."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats, Rows
from biasvar.data.copies import find_repeats
from biasvar.data.dataset import Dataset
from biasvar.data.features import some
from biasvar.data.inputs import width
from biasvar.data.leaks import Kind, column_warnings
from biasvar.data.learner import Learner
from biasvar.data.placeholders import placeholder_warnings
from biasvar.data.related import error_warnings, related_warnings
from biasvar.data.task import stated_task
from biasvar.data.tensors import output_of
from biasvar.engines.isolation import ONE_THREAD
from biasvar.errors import BiasvarError
from biasvar.plans.extent import AMPLE_ROWS, Extent
from biasvar.plans.origins import ORIGINS, Rolling
from biasvar.plans.split import MOST_SCORED_CELLS, Evaluation, Split, split_rows
from biasvar.results.base import Run
from biasvar.stats.intervals import Sample
from biasvar.stats.layout import Role
from biasvar.stats.record import Record
from biasvar.stats.runs import longer_stretches, shared_dates
from biasvar.stats.scoring import Scoring, Targets
from biasvar.stats.tally import Tally
from biasvar.studies.fresh_start import check_fresh_start, prefitted_warnings
from biasvar.studies.inputs import Given
from biasvar.studies.leaks import leaks_of
from biasvar.studies.options import check_targets
from biasvar.studies.remarks import fold_warnings, metric_warnings, row_notes, row_warnings
from biasvar.studies.study import Study
from biasvar.studies.view import View

LEAST_FITS, FOLD_FITS = 6, 3
LEAST_DATES, LEAST_BLOCKS = 8, 40  # of the history, for dealing out whole dates
STRETCH_ROWS = 1_250  # show errors that follow the order of the rows
COMMON = 5  # rows that one outside the commonest class is worth
RAREST = 4, 7  # the same for one of the rarest class, so that a metric has over 50 of those
FOR_WHAT = "three for the loss and three for the variance"


def _originals_of_test_rows(data: Dataset) -> Rows:
    """For each, the first row of which it is a copy, or itself."""
    if data.X_test is not None and not data.pairwise:
        with suppress(TypeError, ValueError):  # the two kinds of X don't stack
            return find_repeats(replace(data.with_test_rows(), groups=None)).copies[data.n :]
    return np.arange(data.n, len(data.y))


class TableStudy(Study):
    model_name = ""
    """For a model that the study doesn't have."""

    def __init__(
        self,
        name: str,
        learners: Sequence[Learner],
        X: Any,
        y: Any,
        common: Mapping[str, Any],
        view: View | None = None,
        origins: int = ORIGINS,
        fold_fits: int = FOLD_FITS,
        share: float = 1.0,
        extent: Extent = Extent.ALL,
    ) -> None:
        """A cap on the fits leaves as many origins as can have `fold_fits` each.

        The terms get that `share` of a budget or a time. Without any such cap, a large table is
        tested only to that `extent`.
        """
        super().__init__(name, learners, common)
        options, self.view, self.share = self.options, view, share
        self.require(LEAST_FITS, "one table needs at least {}: " + FOR_WHAT)
        self._given = Given(learners, X, y, options)
        tasks = [learner.task for learner in learners]
        self._stated = stated_task(models=tasks, loss=self.given_loss, scoring=options.scoring)
        classes = self._stated.classes if self._stated else self._given.has_classes(self.engine)
        self.data = data = self._checked_data(classes)
        check_fresh_start(learners, data)
        self.warnings += prefitted_warnings(learners, data)
        with ONE_THREAD:  # on a busy machine, threads that wait for each other take far longer
            self.repeats = find_repeats(data)
        origins = int(min(origins, max(self.fits_for_terms(LEAST_FITS) / fold_fits, 1)))
        rolling = Rolling(options.horizon, options.gap, origins)
        originals = _originals_of_test_rows(data)
        split = split_rows(
            self._given.to_split(data),
            self.repeats.copies,
            self.rng,
            rolling=rolling,
            cv=options.cv,
            test_copies=originals,
        )
        self.extent, self._whole = Extent.ALL, split
        if extent is not Extent.ALL and not (options.fits or self.is_costly):
            self.extent = extent.on(rows := self._worth(split))
            if split.is_cross_validated and self.extent is extent:
                most = extent.most_scored(data.n, rows)
                split = split.narrowed(extent.fifths(rows), most, self.rng)
        self.copied = np.append(np.zeros(data.n, dtype=bool), originals < data.n)[split.scored]
        """The scored rows that repeat a training row."""
        self.split, self.least_fits = split, max(LEAST_FITS, FOLD_FITS * len(split.folds))
        for_each = "for each, one for the loss and two for the variance"
        self.require(self.least_fits, f"{len(split.folds)} folds need {{}}: {for_each}")
        self.errors_run_on = False
        """Whether rows of one date, or of neighbouring ones, were seen to share their errors."""
        with ONE_THREAD:
            self._judge()
        self.notes += row_notes(data, split, self.repeats, is_brief=self.is_brief)
        if not any(learner.is_recipe for learner in learners):  # which may be judged again
            self.repeats = replace(self.repeats, neighbours=None)  # those hold a copy of X

    def _checked_data(self, classes: bool) -> Dataset:
        data = self._given.checked(classes)
        return replace(data, anonymous=data.anonymous or self.view is not None)

    @property
    def is_brief(self) -> bool:
        """Whether it leaves rows untested for speed."""
        return self.extent.is_brief and self.split.ring is not None

    def widen(self, extent: Extent) -> None:
        """Test every fifth after all."""
        narrow = row_notes(self.data, self.split, self.repeats, is_brief=self.is_brief)
        self.extent, self.split = extent, self._whole
        self.notes = [note for note in self.notes if note not in narrow]
        self.notes += row_notes(self.data, self.split, self.repeats, is_brief=False)
        self.scoring = self._scoring(self.split.clusters)

    def _worth(self, split: Split) -> float:
        """How many independent rows its table is worth. A metric may rest on the rarest class."""
        data, rows = self.data, split.pool
        units = Sample(self.weights(rows) + 1e-300, split.units).units
        if data.model_classes is None:
            return units
        counts = data.y[rows].sum(axis=0) if data.multilabel else np.bincount(data.y[rows])
        if self.options.scoring is not None or data.multilabel:
            each = np.clip(2 * len(counts), *RAREST)
            return min(units, each * counts[counts > 0].min(initial=len(rows)))
        return min(units, COMMON * (len(rows) - counts.max()))

    def fits_for_terms(self, least: int) -> float:
        """For each learner. They get that least number, whatever their share is."""
        return min(self.most_fits, max(self.share * self._budget_each, least))

    def settle(self, learner: Learner, raw: NDArray, rows: Rows) -> None:
        """A recipe, which was taken to give probabilities if it may, gave that for those rows."""
        classes = self.data.classes if learner.has_probabilities else None
        output = "probabilities" if classes is None else output_of(raw, self.data.y[rows], classes)
        if output == "probabilities" or (output == "values" and self._stated):
            return
        learner.has_probabilities = learner.has_scores = False
        self.data = self._checked_data(output == "labels")
        self.warnings = [text for text in self.warnings if text not in self._of_judging]
        self._judge()

    def _judge(self) -> None:
        """Choose the criterion, and warn of what the rows mean for it."""
        data, split, learners, known = self.data, self.split, self.learners, len(self.warnings)
        counts = (
            None
            if data.classes is None
            else np.bincount(data.y[split.pool], minlength=data.outputs) * 1.0
        )
        self._judge_by(
            learners, self._unweighed(split.scored, split.clusters), data.model_classes, counts
        )
        if data.model_classes is None:
            check_targets(self.loss, data.y.reshape(len(data.y), -1))
        self.scoring = self._scoring(split.clusters)
        of_columns = column_warnings(data, str(getattr(self._given.y, "name", "")))
        if all(fold.train.max() < fold.test.min() for fold in split.folds):  # as a series is split
            of_columns = [one for one in of_columns if one.kind not in (Kind.GROUPS, Kind.TIME)]
        flaws = [*placeholder_warnings(data), *of_columns]
        self.warnings += [flaw.text for flaw in flaws]
        self.leaks = () if data.anonymous else leaks_of(data, flaws, self.options)
        self._seems_independent = (
            split.is_cross_validated
            and data.groups is None
            and not any(one.kind in (Kind.GROUPS, Kind.TIME) for one in of_columns)
        )
        if self._seems_independent:
            self._warn_of_relations(related_warnings(data, self.repeats))
        self.warnings += row_warnings(data, self.scoring.rowwise.scored.sample.units, learners)
        self.warnings += metric_warnings(self.scoring, self.criterion.style, data.model_classes)
        self.warnings += fold_warnings(data, split, self.repeats)
        self._of_judging = self.warnings[known:]

    def _scoring(self, clusters: Rows) -> Scoring:
        split = self.split
        past = split.folds[0].train if split.is_forward else split.pool
        past = some(past, MOST_SCORED_CELLS // self.data.outputs, np.random.default_rng(0))
        scored = self.targets(split.scored, clusters)
        if split.evaluation is Evaluation.FOLDS:
            scored = self.criterion.by_folds(scored, split.fold_of)
        watched = self._unweighed(split.pool[split.watched], split.units[split.watched])
        if self.data.X_test is not None:  # their loss is set beside that of rows without weights
            watched = replace(watched, weights=np.ones(len(split.watched)))
        plain = Scoring(
            self.loss,
            scored,
            watched=self.criterion.weighed(watched),
            watched_at=split.watched_at,
            trained=None if split.is_cross_validated else self.targets(past, past),
        )
        return self.criterion.scoring(plain)

    def scoring_of(self, rows: Rows) -> Scoring:
        """In a cross-validation: that of other rows than the scored ones."""
        return self.criterion.scoring(self._rowwise(rows))

    def _rowwise(self, rows: Rows) -> Scoring:
        scored = self.targets(rows, self.split.unit_of[rows])
        return replace(self.scoring.rowwise, scored=scored, watched_at=None)

    def allow_for_runs(self, record: Record) -> Split | None:
        """Let the intervals count stretches that err together as one, from now on.

        Where neighbours in time share their errors: a split that keeps them in one training set.
        """
        data, split = self.data, self.split
        if split.scored_times is None or data.time is None or data.groups is not None:
            return None
        tally = record.rowwise.first(Role.LARGE).tally
        self.scoring = self._scoring(longer_stretches(tally.loss.means, split.clusters))
        held = tally.loss.reached
        errors = self._errors(tally)[:, -1]
        dates = shared_dates(errors, split.scored_times[held], split.fold_of[held])
        known = min(len(np.unique(data.time[fold.train])) for fold in split.folds)
        self.errors_run_on = dates > 0
        if not dates or known < LEAST_DATES:
            return None
        return split.by_dates(data.time, max(min(dates, known // LEAST_BLOCKS), 1))

    def _errors(self, tally: Tally) -> Floats:
        held = tally.loss.reached
        predictions = tally.predictions[held] / tally.loss.count[held, None]
        return self.scoring.scored.y[held] - self.loss.decode(predictions)

    def check_errors(self, record: Record) -> None:
        """Warn if the held-out errors of its largest fits follow the order of the rows."""
        if self._seems_independent:
            tally = record.tallies[max(record.tallies)]
            rows, errors = self.split.scored[tally.loss.reached], self._errors(tally)
            self._warn_of_relations(error_warnings(self.data, self.repeats, rows, errors))

    def stretch(self, trained: Rows) -> Rows:
        """Rows that follow each other, but for those, where their order is still to be checked."""
        start = max((self.data.n - STRETCH_ROWS) // 2, 0)
        rows = np.arange(start, self.data.n)[: STRETCH_ROWS * self._seems_independent]
        return rows[~np.isin(rows, trained, kind="table")]

    def untested(self, trained: Rows) -> Rows:
        """In a brief study: some of the rows that are neither scored nor among those."""
        rows = self.split.pool[: self.data.n * self.is_brief]
        rows = rows[~np.isin(rows, np.append(trained, self.split.scored), kind="table")]
        return some(rows, AMPLE_ROWS, np.random.default_rng(0))

    def row_error(self, rows: Rows, outputs: NDArray) -> float:
        """The relative error of a loss on the scored rows, if they were like those others."""
        if len(rows) < 2 or not self.weights(rows).any():
            return 0.0
        scoring = self._rowwise(rows)
        losses = scoring.parts([(np.arange(len(rows)), scoring.encode(outputs))]).means
        loss = scoring.scored.sample.estimate(losses)
        return loss.margin / 1.96 / (loss.value or 1) * (len(rows) / len(self.split.scored)) ** 0.5

    def check_stretch(self, rows: Rows, outputs: NDArray) -> None:
        if self._seems_independent and len(rows) > 1:
            errors = self.data.targets(rows) - self.loss.decode(self.scoring.encode(outputs))
            self._warn_of_relations(error_warnings(self.data, self.repeats, rows, errors))

    def _warn_of_relations(self, warnings: Sequence[str]) -> None:
        """One such warning says it all."""
        self.warnings += warnings
        self._seems_independent = not warnings

    @cached_property
    def rivals_data(self) -> Dataset:
        """What other families get: none of the user's `fit_params`, and any view."""
        data = replace(self.data, fit_params={}) if self.data.fit_params else self.data
        return replace(data, X=self.view.X, X_test=self.view.X_test) if self.view else data

    def weights(self, rows: Rows) -> Floats:
        """The user's. The rows of a test set have none."""
        weights = self.data.weights if rows[0] < self.data.n else None
        return np.ones(len(rows)) if weights is None else weights[rows]

    def targets(self, rows: Rows, clusters: Rows) -> Targets:
        return self.criterion.weighed(self._unweighed(rows, clusters))

    def _unweighed(self, rows: Rows, clusters: Rows) -> Targets:
        if not (own := self.weights(rows)).any():
            raise BiasvarError(
                "All the rows that would train or test the model have a weight of 0. Leave rows "
                "without weight out, so that the split is made among the others."
            )
        return Targets(self.data.targets(rows), own, clusters, rows, self.data.inputs_at)

    def run(self, model: object) -> Run:
        data, name = self.data, getattr(self._given.y, "name", None)
        run = self._run(self.model_name or model, data.n, width(data.X), data.classes)
        return replace(run, target=name if isinstance(name, str) else None, leaks=self.leaks)
