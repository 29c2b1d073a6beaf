"""An average of a network's trainings with different seeds. One more training shows its gain."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from biasvar.models.averages import reseeded
from biasvar.models.usual_names import is_network
from biasvar.plans.fit import Failure, new_seed
from biasvar.studies.bag import is_worth_bagging
from biasvar.studies.track import Track, Tried

MEMBERS = 5  # which win 80% of what endless ones do


def is_worth_reseeding(track: Track) -> bool:
    """An undertrained network's refits differ too, but it has a cheaper cure."""
    learner = track.measured.learner
    if not is_network(learner.template):
        return False
    has_mean = track.study.loss.output != "labels" or learner.has_probabilities
    return has_mean and track.measured.estimates.overfits and is_worth_bagging(track.measured)


def try_seeds(track: Track) -> Tried | None:
    """Two members win half of all that there is to win, and under a quadratic loss exactly so."""
    study, learner, pairing = track.study, track.measured.learner, track.pairing
    output = track.tuning.output if study.loss.output == "labels" else study.loss.output
    own = [track.tested(i) for i in track.first]
    other = [replace(fit, seed=new_seed(np.random.default_rng(fit.seed))) for fit in own]
    first = [track.user.outputs[i] for i in track.first] * (output == study.loss.output)
    [outcomes] = study.predictions(study.data, [learner], own[len(first) :] + other, output)
    worked = first + [one for one in outcomes if not isinstance(one, Failure)]
    if len(worked) < 2 * len(own):
        return None
    a, b = worked[: len(own)], worked[len(own) :]
    means = [(one + another) / 2 for one, another in zip(a, b, strict=True)]
    each = [dict(zip(track.first, one, strict=True)) for one in (a, b, means)]
    held = [(track.held(i), one) for i, one in each[2].items()] * (output == "probabilities")
    if study.loss.output == "labels":
        each = [{i: track.likeliest(one) for i, one in fits.items()} for fits in each]
    if not all(pairing.is_defined(one, track.first) for one in each):
        return None
    is_exact = study.loss.is_quadratic and not study.criterion.metric
    gain = pairing.gain_of_mean(each[0], each[1], each[2], MEMBERS if is_exact else 2)
    return Tried(reseeded(learner, MEMBERS, study.data), gain, held)
