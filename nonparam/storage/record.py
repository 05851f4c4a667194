"""Checked access to a file's document.

Compiled loops trust their arguments, so no type, shape or index from a file is taken on trust.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.errors import NonparamError, listing

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Document = dict[str, Any]  # of JSON's values and arrays
Item = TypeVar("Item")


class Damaged(Exception):
    """What is wrong with a file, as a clause."""


def refusal(what: str, remedy: str = "") -> NonparamError:
    """Decline to save something that the format has no words for."""
    return NonparamError(
        f"{what} cannot be saved. " + (remedy or "Keep the data and the call, and fit it again.")
    )


@dataclass(frozen=True, eq=False)
class Record:
    """An object of the document, at some `path`."""

    fields: Document
    path: str

    def __post_init__(self) -> None:
        if not isinstance(self.fields, dict):
            raise Damaged(f"{self.path} should be an object")

    def has(self, key: str) -> bool:
        """Tell whether an optional field is there."""
        return self.fields.get(key) is not None

    def require(self, holds: Any, key: str, wanted: str) -> None:
        """Say what a field should have been."""
        if not holds:
            raise Damaged(f"{self.path}.{key} should be {wanted}")

    def _typed(self, key: str, wanted: str, *types: type) -> Any:
        self.require(type(self.fields.get(key)) in types, key, wanted)
        return self.fields[key]

    def text(self, key: str) -> str:
        return str(self._typed(key, "text", str))

    def flag(self, key: str) -> bool:
        return bool(self._typed(key, "true or false", bool))

    def statistic(self, key: str) -> float:
        """Give a number that may be NaN or infinite."""
        return float(self._typed(key, "a number", float, int))

    def number(self, key: str, low: float = -math.inf, high: float = math.inf) -> float:
        value = self.statistic(key)
        self.require(math.isfinite(value) and low <= value <= high, key, f"from {low} to {high}")
        return value

    def positive(self, key: str) -> float:
        return self.number(key, 1e-300)

    def whole(self, key: str, low: int = 0, high: int = 2**62) -> int:
        value = self._typed(key, "a whole number", int)
        self.require(low <= value <= high, key, f"from {low} to {high}")
        return int(value)

    def choice(self, key: str, options: Collection[str]) -> Any:
        self.require(self.text(key) in options, key, f"one of {listing(options)}")
        return self.fields[key]

    def named(self, key: str, options: Mapping[str, Item]) -> Item:
        """Look up what a field names."""
        return options[self.choice(key, options)]

    def each_named(self, key: str, options: Mapping[str, Item]) -> tuple[Item, ...]:
        names = self.items(key, str)
        is_sound = set(names) <= options.keys() and len(set(names)) == len(names)
        self.require(is_sound, key, f"among {listing(options)}")
        return tuple(options[name] for name in names)

    def items(self, key: str, kind: type | None = None) -> list[Any]:
        values = self._typed(key, "a list", list)
        self.require(not kind or all(type(v) is kind for v in values), key, "a list of one kind")
        return list(values)

    def record(self, key: str) -> "Record":
        return Record(self.fields.get(key), f"{self.path}.{key}")  # type: ignore[arg-type]

    def records(self, key: str) -> list["Record"]:
        return [Record(item, f"{self.path}.{key}[{i}]") for i, item in enumerate(self.items(key))]

    def shaped(self, key: str, dtype: type, *shape: int | None) -> np.ndarray:
        """Give an array of any values. A length of None may be any."""
        values: np.ndarray = self._typed(key, "an array", np.ndarray)
        fits = len(shape) == values.ndim and values.dtype == dtype
        fits = fits and all(n in (None, m) for n, m in zip(shape, values.shape, strict=True))
        self.require(fits, key, f"an array of {dtype.__name__} with the shape {shape}")
        return values

    def array(self, key: str, *shape: int | None) -> FloatArray:
        values = self.shaped(key, float, *shape)
        self.require(np.isfinite(values).all(), key, "finite")
        return values

    def positives(self, key: str, *shape: int | None) -> FloatArray:
        values = self.array(key, *shape)
        self.require((values > 0).all(), key, "positive")
        return values

    def rising(self, key: str, fewest: int = 1, ties: bool = False) -> FloatArray:
        """Give a sorted vector, with so many distinct values and a finite span."""
        values = self.array(key, None)
        steps = np.diff(values)
        is_sorted = (steps >= 0 if ties else steps > 0).all() and np.isfinite(steps.sum())
        distinct = np.count_nonzero(steps) + bool(len(values))
        self.require(is_sorted and distinct >= fewest, key, f"at least {fewest} rising values")
        return values

    def indices(self, key: str, end: int, *shape: int | None) -> IntArray:
        values = self.shaped(key, np.int64, *shape)
        self.require(((values >= 0) & (values < end)).all(), key, f"from 0 to below {end}")
        return values.astype(np.intp, copy=False)

    def sparse(self, key: str, rows: int, columns: int | None = None) -> "csr_array":
        """Give a matrix that `write_sparse` wrote."""
        from scipy.sparse import csr_array  # slow to import

        own = self.record(key)
        values = own.array("values", None)
        width = own.whole("width", columns or 0, 2**24 if columns is None else columns)
        starts = own.indices("starts", len(values) + 1, rows + 1)
        is_sound = not starts[0] and starts[-1] == len(values) and (np.diff(starts) >= 0).all()
        own.require(is_sound, "starts", "rising from 0 to the number of values")
        return csr_array(
            (values, own.indices("columns", width, len(values)), starts), (rows, width)
        )


def write_sparse(matrix: Any) -> Document:
    """Give a matrix by its rows' entries that are not zero."""
    from scipy.sparse import csr_array  # slow to import

    rows = csr_array(matrix)
    return {
        "width": rows.shape[1],
        "starts": rows.indptr,
        "columns": rows.indices,
        "values": rows.data.astype(float),
    }
