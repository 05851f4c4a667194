"""The lists that R's functions return."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.errors import NonparamError, listing, suggestion
from nonparam.plotting import Curve, Layer, Panel, Points, draw
from nonparam.tables.numbers import format_number, format_numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _Components:
    """Gives a frozen dataclass R's ways: ``result.x``, ``result["x"]``, ``dict(result)``.

    Its components are the fields without a leading underscore. They answer to R's spelling too,
    as in ``result["cv.crit"]`` and ``result["lambda"]``. Their arrays are read-only.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray) and not name.startswith("_"):
                value.flags.writeable = False

    def __getitem__(self, key: str) -> Any:
        name = str(key).replace(".", "_")
        for spelling in (name, f"{name}_"):
            if not spelling.startswith("_") and hasattr(self, spelling):
                return getattr(self, spelling)
        raise KeyError(
            f"There is no component {key!r}; there are {listing(self._names(), 30)}."
            + suggestion(key, self._names())
        )

    def __repr__(self) -> str:
        return "\n\n".join(f"${key}\n{_preview(self[key])}" for key in self._names())

    def _names(self) -> list[str]:
        return [name for name in self.__dataclass_fields__ if not name.startswith("_")]


class RList(_Components):
    """An R list whose components differ in shape, so that it makes no table."""

    def keys(self) -> list[str]:
        """Name the components."""
        return self._names()

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self.keys())

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        # Without this, pandas would make a column of the components' names.
        raise NonparamError(
            f"The components of this result differ in shape, so it makes no table or array. "
            f"Choose among {listing(self, 30)}, as in {{key: result[key] for key in chosen}}."
        )


class RColumns(_Components, dict[str, Any]):
    """An R list of columns and single values. It is a read-only dict, which makes a data frame."""

    def __post_init__(self) -> None:
        super().__post_init__()
        dict.update(self, {name: getattr(self, name) for name in self._names()})

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def _refuse(self, *args: Any, **keywords: Any) -> NoReturn:
        raise TypeError("A result cannot be changed. Change a copy: dict(result).")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse
    __eq__, __ne__ = object.__eq__, object.__ne__
    __hash__ = object.__hash__  # type: ignore[assignment]


class Printout(str):
    """Text that shows as itself at a prompt."""

    __repr__ = str.__str__


def six_numbers(values: FloatArray) -> dict[str, float]:
    """Give R's summary of a vector."""
    figures = np.insert(np.quantile(values, [0, 0.25, 0.5, 0.75, 1]), 3, values.mean())
    names = "Min.", "1st Qu.", "Median", "Mean", "3rd Qu.", "Max."
    return dict(zip(names, figures.tolist(), strict=True))


def _preview(value: Any, most: int = 6) -> str:
    if not isinstance(value, np.ndarray):
        return format_number(value) if isinstance(value, float) else str(value)
    size = " x ".join(map(str, value.shape))
    rest = f" ... ({size} values)" if value.size > most else ""
    return " ".join(format_numbers(value.flat[:most])) + rest


@dataclass(frozen=True, repr=False, eq=False)
class XY(RColumns):
    """A curve, as R's list of `x` and `y`.

    Examples
    --------
    >>> import pandas as pd
    >>> curve = XY(np.array([1.0, 2.0]), np.array([0.5, 0.25]))
    >>> curve["y"] is curve.y
    True
    >>> pd.DataFrame(curve)
         x     y
    0  1.0  0.50
    1  2.0  0.25
    """

    x: FloatArray
    y: FloatArray
    _labels: tuple[str, str] = ("x", "y")
    _data: tuple[FloatArray, FloatArray] | None = None

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the curve, over the data if it keeps them, and return the axes."""
        points: list[Layer] = [Points(*self._data)] if self._data else []
        return draw(Panel(*self._labels, [*points, Curve(self.x, self.y)]), ax, **style)
