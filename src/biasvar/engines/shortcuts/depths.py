"""Sweeps over the depth of a tree or a forest: the deepest is grown, and cut at each depth.

A node's split doesn't depend on what is grown below it. But one generator serves a whole tree, so
the draws that break ties between splits, or choose their columns, are those of another seed.
"""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.engines.shortcuts.nested import Nested

SAMPLE = 20  # rows on which the deepest is compared with the model's own predictions


def _cut(model: Any, method: str, X: Any, depths: list[Any]) -> Iterator[Any]:
    trees, leaves = getattr(model, "estimators_", [model]), model.apply(X)
    each = zip(trees, leaves.reshape(len(leaves), -1).T, strict=True)
    means: Any = sum(_values(tree.tree_, own, depths) for tree, own in each) / len(trees)
    classes = getattr(model, "classes_", None)
    own = (model.predict if classes is None else model.predict_proba)(X[:SAMPLE])
    if not np.allclose(means[-1][:SAMPLE].ravel(), own.ravel(), rtol=1e-9, atol=1e-12):
        raise TypeError("its nodes no longer hold their predictions")
    are_labels = classes is not None and method == "predict"
    return (model.classes_[one.argmax(axis=1)] if are_labels else one for one in means)


def _values(tree: Any, nodes: NDArray, depths: list[Any]) -> NDArray:
    """`(depths, rows, outputs)`: at the node of that depth above each row's leaf."""
    parents, inner = np.zeros(tree.node_count, np.intp), np.flatnonzero(tree.children_left >= 0)
    parents[tree.children_left[inner]] = parents[tree.children_right[inner]] = inner
    levels, top, found = tree.compute_node_depths() - 1, tree.max_depth, []
    for depth in reversed(depths):
        while top > depth:
            nodes, top = np.where(levels[nodes] == top, parents[nodes], nodes), top - 1
        found.append(nodes)
    return tree.value.reshape(tree.node_count, -1)[np.array(found[::-1])]


def _is_covered(model: Any, depth: Any) -> bool:
    """Those other limits look at what lies below a node."""
    is_free = model.max_leaf_nodes is None and not model.ccp_alpha and model.monotonic_cst is None
    return is_free and (depth == np.inf or (isinstance(depth, Integral) and int(depth) > 0))


_NESTED = Nested(
    {
        ("sklearn", stem + task): ("max_depth", _cut)
        for stem in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
        for task in ("Regressor", "Classifier")
    },
    _is_covered,
)
families, solve, cut_from = _NESTED.families, _NESTED.solve, _NESTED.largest
