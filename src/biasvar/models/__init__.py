"""The models that remedies hand over, and those that the command line offers."""

from biasvar.data.libraries import unfitted_copy
from biasvar.models.adjusted import Reweighted, Shifted
from biasvar.models.drift import Fading, Recent, Timed, Trend
from biasvar.models.encoder import Encoder
from biasvar.models.ensembles import Bagged, Blend
from biasvar.models.features import AddedFeatures
from biasvar.models.kernel import KernelClassifier, KernelLabeller, KernelRegressor
from biasvar.models.labels import Thresholded

__all__ = [
    "AddedFeatures",
    "Bagged",
    "Blend",
    "Encoder",
    "Fading",
    "KernelClassifier",
    "KernelLabeller",
    "KernelRegressor",
    "Recent",
    "Reweighted",
    "Shifted",
    "Thresholded",
    "Timed",
    "Trend",
    "unfitted_copy",
]
