"""Names for the arrays that cross module borders."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Image: TypeAlias = NDArray[Any]
"""Height x width x 3 bytes in OpenCV's B, G, R order; a cut-out has a fourth channel, alpha."""
Box: TypeAlias = tuple[float, float, float, float]
"""x0, y0, x1, y1 in pixels."""
