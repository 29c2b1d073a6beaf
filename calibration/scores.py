"""How well a choice of constants does on the simulated tables. Every score is better when lower."""

import pickle
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from simulate import RUNS

from biasvar.stats.draws import value
from biasvar.stats.estimates import Estimates
from biasvar.stats.forecast import remaining
from biasvar.stats.full_size import at_full_size
from biasvar.stats.gains import Pairing
from biasvar.stats.layout import Role
from biasvar.stats.means import Means
from biasvar.studies.measure import is_precise

DRAWS = 121  # enough for the ends of an interval, on average over thousands
FAR_WEIGHT = 0.25  # of the forecast for 16 times the rows, beside that for 4
RIVAL_LOSS = 1.15  # a model further above the user's is never a finalist


@dataclass(frozen=True)
class Batch:
    """Tables with the same plan and kind of loss, stacked. Truths are `(tables, 1)`."""

    means: Means
    settings: np.ndarray
    loss: np.ndarray
    variance: np.ndarray
    ahead: dict


def _where_it_stops(records, constants):
    for record in records:
        estimates = Estimates(record, constants)
        if estimates.is_flawless or is_precise(estimates.full):
            break
    return estimates


def _stacked(tables):
    """From each table's setting, means and truth. Sizes become hundredths of the full one."""
    settings, means, truths = zip(*tables, strict=True)
    sizes = {role: round(100 * size / means[0].n_train) for role, size in means[0].sizes.items()}

    def by_size(name):
        roles = [role for role, size in means[0].sizes.items() if size in getattr(means[0], name)]
        return {
            sizes[role]: np.array([getattr(m, name)[m.sizes[role]][:DRAWS] for m in means])
            for role in roles
        }

    def column(values):
        return np.array(list(values))[:, None]

    stacked = Means(
        n_train=100,
        sizes=sizes,
        power=means[0].power,
        **{name: by_size(name) for name in ("loss", "apart", "close", "optimism")},
        row_error=column(m.row_error for m in means),
        repeats=column(m.repeats for m in means),
    )
    ahead = {k: column(truth["ahead"].get(k, np.nan) for truth in truths) for k in (4, 16)}
    terms = (column(truth[name] for truth in truths) for name in ("loss", "variance"))
    return Batch(stacked, np.array(settings), *terms, ahead)


class Tables:
    """Each method gives `(cases, columns)`: the case's setting, its score, then other figures."""

    def __init__(self, constants):
        """The constants decide how many fits each table gets."""
        by_plan, self.trials = defaultdict(list), []
        for file in sorted(RUNS.glob("*.pickle"), key=lambda file: int(file.stem)):
            setting, run = int(file.stem), pickle.loads(file.read_bytes())
            for turn, table in enumerate(run["tables"]):
                stopped = [_where_it_stops(records, constants) for records in table]
                usable = [i for i, one in enumerate(stopped) if not one.is_flawless]
                for i in usable:
                    # On one table in three, also what fits=10 would have shown.
                    few = [Estimates(replace(table[i][0], sets=table[i][0].sets[:2]))] * (turn == 0)
                    for means in (one.full.means for one in (stopped[i], *few)):
                        plan = tuple(means.sizes), len(means.apart), len(means.close), means.power
                        by_plan[plan].append((setting, means, run["truths"][i]))
                self._add_trials(setting, turn, [(stopped[i], run["truths"][i]) for i in usable])
        batches = [_stacked(tables) for tables in by_plan.values()]
        self.batches = [batch for batch in batches if Role.SMALL in batch.means.sizes]
        self.of_few_fits = [batch for batch in batches if Role.SMALL not in batch.means.sizes]

    def _add_trials(self, setting, turn, measured):
        """Each model as a remedy for the next one along, unless it is far worse."""
        for i, (user, truth) in enumerate(measured):
            rival, own_truth = measured[(i + 1 + turn) % len(measured)]
            outputs, close = Pairing(rival).user, own_truth["loss"] < RIVAL_LOSS * truth["loss"]
            if rival is not user and close and outputs.keys() == Pairing(user).user.keys():
                self.trials.append((setting, user, outputs, truth["loss"], own_truth["loss"]))

    def terms(self, constants):
        """The larger of the errors in variance and in bias plus noise, as a share of the loss."""

        def score(batch):
            errors = [np.abs(value(draws) - true) for draws, true in _terms(batch, constants)[:2]]
            return _error_score(np.maximum(*errors) / batch.loss)

        return _over(self.batches, score)

    def intervals(self, constants, batches=None):
        def score(batch):
            # A small term counts too, so each is scored on a scale that is mostly its own.
            each = [
                _of_draws(draws, true, 0.8 * true + 0.2 * batch.loss)
                for draws, true in _terms(batch, constants)
            ]
            return np.mean(each, axis=0)

        return _over(batches or self.batches, score)

    def intervals_of_few_fits(self, constants):
        return self.intervals(constants, self.of_few_fits)

    def forecasts(self, constants):
        """The error in the gain from more rows, as a share of the loss."""

        def score(batch):
            near, far = (
                _error_score(np.abs(value(draws) - true) / batch.loss)
                for draws, true in _gains_ahead(batch, constants)
            )
            near[:, 0] += FAR_WEIGHT * np.nan_to_num(far[:, 0])
            return near

        return _over(self.batches, score)

    def forecast_intervals(self, constants):
        def score(batch):
            near, far = (
                _of_draws(d, true, batch.loss) for d, true in _gains_ahead(batch, constants)
            )
            near[:, 0] += FAR_WEIGHT * np.nan_to_num(far[:, 0])
            return near

        return _over(self.batches, score)

    def _gains(self, constants):
        return np.array(
            [
                [
                    setting,
                    loss - own,
                    loss,
                    *vars(Pairing(user, constants).gain(outputs).amount).values(),
                ]
                for setting, user, outputs, loss, own in self.trials
            ]
        ).T[..., None]

    def gains(self, constants):
        """The error in a remedy's gain, as a share of the loss."""
        setting, true, loss, stated, _, _ = self._gains(constants)
        return np.hstack([setting, _error_score(np.abs(stated - true) / loss)])

    def gain_intervals(self, constants):
        setting, true, loss, _, low, high = self._gains(constants)
        return np.hstack([setting, _interval_score(low, high, true, loss)])


def _over(batches, score):
    return np.vstack([np.column_stack([batch.settings, score(batch)]) for batch in batches])


def _terms(batch, constants):
    """Draws and truth of the variance, of bias plus noise, and of the loss."""
    full = at_full_size(batch.means, constants)
    variance = full.loss * full.variance_share(batch.means.n_train)
    rest = full.loss - variance, batch.loss - batch.variance
    return (variance, batch.variance), rest, (full.loss, batch.loss)


def _gains_ahead(batch, constants):
    full = at_full_size(batch.means, constants)
    return [(full.loss * (1 - remaining(full, k)), batch.loss - a) for k, a in batch.ahead.items()]


def _error_score(error):
    """Its square, since a large error misleads most; and the error itself."""
    return np.hstack([np.minimum(error, 0.5) ** 2, np.minimum(error, 1)])


def _of_draws(draws, true, loss):
    return _interval_score(*np.quantile(draws, [0.025, 0.975], axis=1, keepdims=True), true, loss)


def _interval_score(low, high, true, loss):
    """Winkler's score, which honest 95% intervals minimize; whether it holds; its half-width.

    The score is the width plus 40 times any miss. Both are capped, so that no one table decides.
    """
    width, miss = (high - low) / loss, np.maximum(np.maximum(low - true, true - high), 0) / loss
    return np.hstack([np.minimum(width, 2) + 40 * np.minimum(miss, 0.3), miss == 0, width / 2])
