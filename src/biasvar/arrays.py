"""The kinds of array that all layers pass to one another."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # NumPy's types lose track of the precision in most arithmetic
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
"""Positions of rows, or a whole number for each row."""
