"""What R's functions share: how they read vectors, and the lists that they return."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from nonparam.errors import NonparamError, listing, suggestion
from nonparam.formula.columns import as_vector, read_column
from nonparam.formula.functions import is_logical
from nonparam.plotting import Curve, Layer, Panel, Points, draw
from nonparam.rows import FloatArray
from nonparam.tables.numbers import format_number, format_numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["XY", "RList", "columns", "format_number", "format_numbers", "name_of", "vector", "xy"]


def vector(name: str, values: Any, *, finite: bool = True) -> FloatArray:
    """Read numbers as contiguous, writable floats; with `finite`, refuse NA and infinity.

    The result may share memory with `values`: never write to it, and copy what a result keeps.
    """
    array = values.values if isinstance(values, pd.Series) else values
    if isinstance(array, float):
        array = np.array([array])
    if type(array) is not np.ndarray or array.ndim != 1 or array.dtype.kind not in "fiub":
        array = _numbers(name, values)
    array = np.ascontiguousarray(array, dtype=np.float64)
    if not array.flags.writeable:
        array = array.copy()  # read-only arrays would compile every loop again
    if finite and np.count_nonzero(np.isfinite(array)) < len(array):
        first = np.flatnonzero(~np.isfinite(array))[0]
        what = "a missing" if np.isnan(array[first]) else "an infinite"
        raise NonparamError(f"{name} has {what} value at position {first}. Drop such rows first.")
    return array


def _numbers(name: str, values: Any) -> FloatArray:
    column = read_column(name, as_vector(name, values))
    variable = column.variable
    if variable.is_time:
        raise NonparamError(f"{name} holds dates or times. Use nonparam.fit, which takes them.")
    if variable.kind == "factor" and not is_logical(variable):
        raise NonparamError(
            column.doubt
            or f"{name} must hold numbers, not text or categories: {listing(variable.levels, 3)}."
        )
    return column.values


def columns(name: str, table: Any, *, finite: bool = True) -> list[tuple[str, FloatArray]]:
    """Read a frame, dict or matrix of two columns, as the label and the values of each."""
    if isinstance(table, Mapping | pd.DataFrame):
        named = list(table.items())
    elif hasattr(table, "columns"):
        named = [(key, table[key]) for key in getattr(table, "column_names", table.columns)]
    else:
        matrix = np.asarray(table)
        if matrix.ndim != 2 or matrix.shape[1] != 2:
            raise NonparamError(f"{name} must have two columns, not the shape {matrix.shape}.")
        named = [(f"{name}1", matrix[:, 0]), (f"{name}2", matrix[:, 1])]
    if len(named) != 2:
        raise NonparamError(f"{name} must have two columns, not {len(named)}. Select two of them.")
    read = [(str(key), vector(str(key), values, finite=finite)) for key, values in named]
    _same_length(*read[0], *read[1])
    return read


def xy(x: Any, y: Any = None, *, finite: bool = True) -> tuple[FloatArray, FloatArray]:
    """Read x and y as R does: two vectors, a table of two columns, or values against 1, 2, …"""
    if y is not None:
        pair = vector("x", x, finite=finite), vector("y", y, finite=finite)
        _same_length("x", pair[0], "y", pair[1])
        return pair
    if isinstance(x, XY):
        return xy(x.x, x.y, finite=finite)
    if isinstance(x, Mapping) and {"x", "y"} <= x.keys():
        return xy(x["x"], x["y"], finite=finite)
    if isinstance(x, Mapping) or np.shape(x)[1:] > (1,):
        (_, first), (_, second) = columns("x", x, finite=finite)
        return first, second
    values = vector("x", x, finite=finite)
    return np.arange(1.0, len(values) + 1), values


def _same_length(name: str, values: FloatArray, other_name: str, other: FloatArray) -> None:
    if len(values) != len(other):
        raise NonparamError(
            f"{name} and {other_name} must have the same length, "
            f"not {len(values)} and {len(other)}."
        )


def name_of(values: Any, default: str) -> str:
    """Give the name of a Series, for an axis."""
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else default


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
