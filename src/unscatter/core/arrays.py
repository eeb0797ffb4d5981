"""Type aliases for arrays and image geometry."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, int]  # (height, width)
Extent = tuple[float, float, float, float]  # (left, right, bottom, top)
