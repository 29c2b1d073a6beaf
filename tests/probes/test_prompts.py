"""Several vectors of one prompt, with no groups given."""

import numpy as np


def test_shuffled_vectors_of_one_prompt_raise_the_groups_warning(quick):
    rng = np.random.default_rng(0)
    prompt = rng.permutation(600) // 10
    X = rng.normal(size=(60, 2, 64))[prompt] + 0.5 * rng.normal(size=(600, 2, 64))
    warnings = quick(X, prompt % 2).warnings
    assert any("clusters of about 10" in text and "groups=" in text for text in warnings)
