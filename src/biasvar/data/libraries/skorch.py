"""skorch's nets. A module given as an object keeps its weights through `clone` and `fit`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone

from biasvar.data.libraries.adapter import Coding
from biasvar.data.libraries.scikit_learn import ScikitLearn
from biasvar.data.libraries.weights import redraw
from biasvar.errors import BiasvarError


class Skorch(ScikitLearn):
    copy_is_unfitted = True
    has_short_repr = False
    needs_column = True
    takes_pandas = False

    @property
    def can_clone(self) -> bool:  # type: ignore[override]
        return not self._is_trained() and self._shared_module() is None

    def check(self) -> None:
        if self._is_trained() and (kept := Skorch(self.copy(clone))._reset(0)):
            raise BiasvarError(
                f"The net has been trained, and nothing can reset {', '.join(kept[:3])}. Give "
                "module= the class, or a function that builds a new module, in place of the object."
            )

    def copy(self, copy_inner: Callable[[Any], Any]) -> Any:
        net = clone(self.model)
        if (shared := self._shared_module()) is not None:
            vars(net).update(module=clone(shared, safe=False))
            for name in net.get_params_for("module"):
                delattr(net, f"module__{name}")
        Skorch(net)._reset(0)
        return net

    def aliases(self, name: str) -> tuple[str, ...]:
        owner, nested, _ = name.partition("__")
        if name in ("lr", "optimizer__lr"):
            return "optimizer__lr", "lr"
        if name in ("batch_size", "iterator_train__batch_size"):
            return "iterator_train__batch_size", "batch_size"
        return (name,) if nested and owner in self.parameters() else super().aliases(name)

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self._reset(seed)

    def code_classes(self, coding: Coding) -> Coding:
        """Labels are positions in the module's output, whichever of them a fit sees."""
        positions = np.arange(len(coding.labels))
        if isinstance(self.model, sys.modules["skorch"].NeuralNetBinaryClassifier):
            return Coding(positions.astype(np.float32), positions)
        if hasattr(self.model, "classes"):
            self.model.classes = None
        return Coding(positions, positions)

    def _modules(self) -> dict[str, Any]:
        """Those that it was given as objects, and that a fit trains as they are."""
        is_rebuilt = bool(self.model.get_params_for("module"))
        return {
            name: value
            for name, value in self.parameters().items()
            if isinstance(value, sys.modules["torch"].nn.Module)
            and not (name == "module" and is_rebuilt)
        }

    def _shared_module(self) -> Any:
        """What a function builds, if it hands out the same weights each time."""
        torch, build = sys.modules["torch"], self.model.module
        if isinstance(build, (type, torch.nn.Module)):
            return None
        with torch.random.fork_rng(devices=[]):
            first, second = (build(**self.model.get_params_for("module")) for _ in range(2))
        return first if set(first.parameters()) & set(second.parameters()) else None

    def _is_trained(self) -> bool:
        weights = [w for module in self._modules().values() for w in module.parameters()]
        return bool(weights) and (
            self.model.initialized_ or any(w.grad is not None for w in weights)
        )

    def _frozen(self, module: Any) -> set[str]:
        """The names of the weights that no fit trains."""
        weights, callbacks = dict(module.named_parameters()), sys.modules["skorch.callbacks"]
        given = [c[1] if isinstance(c, tuple) else c for c in self.model.callbacks or ()]

        def matched(kind: Any) -> set[str]:
            return {
                name
                for c in given
                if isinstance(c, kind)
                for name, _ in c.filter_parameters(np.ravel(c.patterns), weights.items())
            }

        fixed = {name for name, weight in weights.items() if not weight.requires_grad}
        return (fixed | matched(callbacks.Freezer)) - matched(callbacks.Unfreezer)

    def _reset(self, seed: int) -> list[str]:
        """Draw the trainable weights anew, and name those that no layer knows how to draw."""
        torch = sys.modules["torch"]
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(seed)
            modules = self._modules().values()
            return [name for module in modules for name in redraw(module, self._frozen(module))]
