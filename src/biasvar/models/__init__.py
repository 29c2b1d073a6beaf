"""The models that remedies hand over, and those that the command line offers."""

from biasvar.data.libraries import unfitted_copy
from biasvar.models.adjusted import Reweighted, Shifted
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
    "KernelClassifier",
    "KernelLabeller",
    "KernelRegressor",
    "Reweighted",
    "Shifted",
    "Thresholded",
    "unfitted_copy",
]
