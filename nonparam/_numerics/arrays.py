"""The kinds of array that the package passes around."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.intp]
BoolArray = NDArray[np.bool_]
NO_WEIGHTS = np.empty(0)  # what compiled loops take for weights that are all one
