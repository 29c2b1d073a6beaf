"""Why a model errs (bias, variance, noise) and what will fix it, measured with intervals.

Names load on first use, so that `import biasvar` and `biasvar --help` stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from biasvar.errors import BiasvarError, BiasvarWarning
from biasvar.version import __version__ as __version__

if TYPE_CHECKING:
    from biasvar.data import worlds
    from biasvar.data.recipe import Recipe
    from biasvar.data.worlds import World
    from biasvar.results.comparison import BaggingCurve, Comparison, Sweep, VarianceSources
    from biasvar.results.curve import LearningCurve
    from biasvar.results.decomposition import Decomposition
    from biasvar.results.diagnosis import Diagnosis, Remedy
    from biasvar.results.files import load
    from biasvar.results.log import TrainingLog
    from biasvar.results.plan import Plan
    from biasvar.stats.intervals import Estimate
    from biasvar.stats.losses import Loss
    from biasvar.stats.objectives import Pinball, Tweedie
    from biasvar.studies.bagging_curve import bagging_curve
    from biasvar.studies.compare import compare
    from biasvar.studies.decompose import decompose
    from biasvar.studies.decompose_predictions import decompose_predictions
    from biasvar.studies.diagnose import diagnose
    from biasvar.studies.diagnose_log import diagnose_log
    from biasvar.studies.learning_curve import learning_curve
    from biasvar.studies.plan import plan
    from biasvar.studies.simulate import simulate
    from biasvar.studies.sweep import sweep
    from biasvar.studies.variance_sources import variance_sources
    from biasvar.studies.vc_bound import vc_bound

__all__ = [
    "BaggingCurve",
    "BiasvarError",
    "BiasvarWarning",
    "Comparison",
    "Decomposition",
    "Diagnosis",
    "Estimate",
    "LearningCurve",
    "Loss",
    "Pinball",
    "Plan",
    "Recipe",
    "Remedy",
    "Sweep",
    "TrainingLog",
    "Tweedie",
    "VarianceSources",
    "World",
    "bagging_curve",
    "compare",
    "decompose",
    "decompose_predictions",
    "diagnose",
    "diagnose_log",
    "learning_curve",
    "load",
    "plan",
    "simulate",
    "sweep",
    "variance_sources",
    "vc_bound",
    "worlds",
]

# Any other public name is a study, in the module of the same name.
_HOMES = {
    "BaggingCurve": "results.comparison",
    "Comparison": "results.comparison",
    "Decomposition": "results.decomposition",
    "Diagnosis": "results.diagnosis",
    "Estimate": "stats.intervals",
    "LearningCurve": "results.curve",
    "Loss": "stats.losses",
    "Pinball": "stats.objectives",
    "Plan": "results.plan",
    "Recipe": "data.recipe",
    "Remedy": "results.diagnosis",
    "Sweep": "results.comparison",
    "TrainingLog": "results.log",
    "Tweedie": "stats.objectives",
    "VarianceSources": "results.comparison",
    "World": "data.worlds",
    "load": "results.files",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'biasvar' has no attribute {name!r}")
    if name == "worlds":
        return import_module("biasvar.data.worlds")
    return getattr(import_module(f"biasvar.{_HOMES.get(name, f'studies.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
