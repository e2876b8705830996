"""The type of every NumPy array. Docstrings give each one's shape."""

from typing import TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray
