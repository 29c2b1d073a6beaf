"""Linear probes on a language model's activations. Only `activations` needs torch."""

from biasvar.probes.estimator import LinearProbe, RidgeProbe
from biasvar.probes.extraction import Activations, activations
from biasvar.probes.ragged import TokenActivations
from biasvar.probes.study import probe
from biasvar.results.probe import Probe

__all__ = [
    "Activations",
    "LinearProbe",
    "Probe",
    "RidgeProbe",
    "TokenActivations",
    "activations",
    "probe",
]
