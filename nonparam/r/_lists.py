"""The lists that R's functions return."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.errors import listing, suggestion
from nonparam.plotting import Curve, Layer, Panel, Points, draw
from nonparam.tables.numbers import format_number, format_numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class RList:
    """Makes a frozen dataclass an R list: ``result.x``, ``result["x"]``, ``dict(result)``.

    Its components are the fields without a leading underscore. They answer to R's spelling too,
    as in ``result["cv.crit"]`` and ``result["lambda"]``.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def keys(self) -> list[str]:
        """Name the components."""
        return [field.name for field in fields(self) if not field.name.startswith("_")]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __getitem__(self, key: str) -> Any:
        name = str(key).replace(".", "_")
        for spelling in (name, f"{name}_"):
            if not spelling.startswith("_") and hasattr(self, spelling):
                return getattr(self, spelling)
        raise KeyError(
            f"There is no component {key!r}; there are {listing(self, 30)}."
            + suggestion(key, self.keys())
        )

    def __repr__(self) -> str:
        return "\n\n".join(f"${key}\n{_preview(self[key])}" for key in self)


def _preview(value: Any, most: int = 6) -> str:
    if not isinstance(value, np.ndarray):
        return format_number(value) if isinstance(value, float) else str(value)
    size = " x ".join(map(str, value.shape))
    rest = f" ... ({size} values)" if value.size > most else ""
    return " ".join(format_numbers(value.flat[:most])) + rest


@dataclass(frozen=True, repr=False, eq=False)
class XY(RList):
    """A curve, as R's list of `x` and `y`.

    Examples
    --------
    >>> curve = XY(np.array([1.0, 2.0]), np.array([0.5, 0.25]))
    >>> curve["y"] is curve.y
    True
    """

    x: FloatArray
    y: FloatArray
    _labels: tuple[str, str] = ("x", "y")
    _data: tuple[FloatArray, FloatArray] | None = None

    def __post_init__(self) -> None:
        self.x.flags.writeable = self.y.flags.writeable = False

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the curve, over the data if it keeps them, and return the axes."""
        points: list[Layer] = [Points(*self._data)] if self._data else []
        return draw(Panel(*self._labels, [*points, Curve(self.x, self.y)]), ax, **style)
