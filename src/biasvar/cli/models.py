"""The model that `--model` and `--set` describe."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from biasvar.cli.model_code import loaded
from biasvar.cli.sources import UsersCode, failing_as, is_source
from biasvar.cli.values import parse_settings, split_settings
from biasvar.data.learner import Learner
from biasvar.errors import BiasvarError
from biasvar.models.builtin import MODELS, builtin_model, encoded
from biasvar.models.candidate import Candidate
from biasvar.models.code import Written, call
from biasvar.models.parameters import resolve, with_parameters

NETWORK = "mlp"  # built here, as the other built-in models lie in a layer below the networks


class Choice:
    """A model's name or source, perhaps with settings after it: `tree max_depth=3`."""

    def __init__(self, spec: str, settings: Sequence[str], code: UsersCode) -> None:
        self.name, *inline = split_settings(spec)
        self.settings = parse_settings([*settings, *inline])
        self.label = " ".join([self.name, *settings, *inline])
        self.own: Any = None
        self.task: str | None = None
        """What the user's own model says that it is. A built-in one takes either task."""
        if is_source(self.name):
            self.own = code.load(self.name)
            with failing_as(self.name):
                self.task = Learner(self.own).task
        elif self.name not in (names := [*MODELS, NETWORK]):
            raise BiasvarError(
                f"There is no model {self.name!r}. Choose from {', '.join(names)}, or give your "
                "own as package.module:name, file.py:name or a .joblib file."
            )

    def build(self, X: Any, y: Any = (), *, classes: bool) -> Written:
        """The model, and the Python that builds it."""
        if self.own is not None:
            model = loaded(self.name, self.own)
        elif self.name == NETWORK:
            model = _network(X, classes)
        else:
            model = builtin_model(self.name, X, y, classes=classes)
        if not self.settings:
            return model
        learner = Learner(model.value)
        settings = {resolve(learner.template, name): one for name, one in self.settings.items()}
        own = Written(learner.template, model.expression + "()" * bool(learner.factory), model.uses)
        if hasattr(learner.template, "set_params"):
            return Candidate.of("", "", own).with_settings(settings).written
        return call(with_parameters, own, settings)


def _network(X: Any, classes: bool) -> Written:
    try:
        from biasvar.nn import NeuralClassifier, NeuralRegressor
    except ModuleNotFoundError as error:
        raise BiasvarError(str(error)) from None
    return encoded(call(NeuralClassifier if classes else NeuralRegressor), X, scaled=False)
