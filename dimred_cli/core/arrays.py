"""The type alias for NumPy arrays, whose shapes are given where they are used."""

from typing import TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray
