from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog

from biasvar.stats.bounds import cover_probability


@pytest.mark.parametrize(("rows", "dimensions"), [(7, 1), (6, 2), (7, 3), (4, 9)])
def test_cover_s_probability_counts_the_separable_labellings(rows, dimensions):
    X = np.column_stack([np.random.default_rng(0).normal(size=(rows, dimensions)), np.ones(rows)])
    separable = [
        linprog(0 * X[0], np.array(signs)[:, None] * X, -np.ones(rows), bounds=(None, None)).success
        for signs in product((-1, 1), repeat=rows)
    ]
    assert cover_probability(rows, dimensions) == pytest.approx(np.mean(separable))
