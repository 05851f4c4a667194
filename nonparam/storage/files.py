"""`save` and `load`."""

import io
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nonparam.data import checks
from nonparam.errors import NonparamError
from nonparam.inference.location_scale import LocationScaleModel
from nonparam.inference.model import FittedModel
from nonparam.results.classifier import Classifier
from nonparam.results.conditional import ConditionalDensity
from nonparam.results.density import Density
from nonparam.results.fit import Fit
from nonparam.results.location_scale import LocationScaleFit
from nonparam.results.quantile_curves import QuantileCurves
from nonparam.storage import archive, densities
from nonparam.storage.agreement import require_agreement
from nonparam.storage.fits import read_fit, write_fit
from nonparam.storage.model import SavedModel
from nonparam.storage.record import Damaged, Document, Record
from nonparam.storage.schema import Functions
from nonparam.tables import files

Result = Fit | QuantileCurves | Density | ConditionalDensity | Classifier
# What building a model from values of the right types can still raise.
_MISMATCHES = (
    ValueError,
    TypeError,
    LookupError,
    ArithmeticError,
    AttributeError,
    OSError,
    RuntimeError,
)


class _AnyFunction(dict[str, Callable[..., Any]]):
    """Stands for the caller's functions while a file is only being checked, and never calls one."""

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> Callable[..., Any]:
        return NotImplementedError


def save(result: Result, path: files.Destination, data: bool = False) -> None:
    """Write a result, once it is known to load and to give the same answers."""
    if hasattr(path, "encoding"):
        raise NonparamError('A saved model is not text. Use BytesIO, or open the file as "wb".')
    contents = archive.pack(_write(result, checks.flag("data", data)))
    loaded = load(io.BytesIO(contents), functions=_AnyFunction(), max_bytes=math.inf)
    for fresh, copy in zip(_models(result), _models(loaded), strict=True):
        if not isinstance(fresh, SavedModel):
            require_agreement(fresh, copy)
    files.save(path, contents)


def _write(result: Result, data: bool) -> Document:
    match result:
        case Fit():
            return {**write_fit(result._model, data), "kind": "fit"}
        case QuantileCurves():
            fits = [write_fit(model, data) for model in result._models.values()]
            return {"kind": "quantile curves", "fits": fits}
        case Density():
            return {"kind": "density", **densities.write_density(result._frame, result._estimate)}
        case ConditionalDensity():
            joint = result._estimate.joint
            return {"kind": "density", **densities.write_density(result._frame, joint)}
    return {"kind": "classifier", **densities.write_classifier(result)}


def _models(result: Result) -> list[FittedModel]:
    if isinstance(result, QuantileCurves):
        return list(result._models.values())
    if not isinstance(result, Fit):
        return []
    model = result._model
    return [model, model.scale] if isinstance(model, LocationScaleModel) else [model]


def load(
    path: archive.Origin,
    *,
    functions: Functions | None = None,
    max_bytes: float = archive.MAX_BYTES,
) -> Any:
    """Read a model that ``save`` wrote, in this release or any before it.

    The file holds only JSON and arrays of numbers. Nothing in it is run or unpickled.

    Parameters
    ----------
    path
        A file's name, or a file that is open for reading bytes.
    functions
        Your own functions that the formula calls, by the names that it gives them.
    max_bytes
        The most that the file may unpack to: by default 1 GiB.

    Returns
    -------
    Fit, QuantileCurves, Density, ConditionalDensity or Classifier

    Examples
    --------
    >>> import io, nonparam
    >>> file = io.BytesIO()
    >>> nonparam.fit("luminous ~ s(length, df=5)", nonparam.datasets.fish()).save(file)
    >>> nonparam.load(io.BytesIO(file.getvalue()))
    <Fit: luminous ~ s(length, df=5), 230 rows, EDF 5>
    """
    functions = {} if functions is None else functions
    if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
        raise NonparamError('functions must be a dict of functions by name, such as {"f": f}.')
    limit = max_bytes if max_bytes == math.inf else checks.positive("max_bytes", max_bytes)
    try:
        with np.errstate(all="ignore"):
            return _read(archive.unpack(path, limit), functions)
    except NonparamError:
        raise
    except (Damaged, *_MISMATCHES) as error:
        reason = error if isinstance(error, Damaged) else f"its parts do not agree ({error!r:.100})"
        raise NonparamError(
            f"This file is not a model as save() wrote it: {reason}. Copy or save it again."
        ) from error


def _read(record: Record, functions: Functions) -> Result:
    match record.choice("kind", ("fit", "quantile curves", "density", "classifier")):
        case "fit":
            model = read_fit(record, functions)
            return LocationScaleFit(model) if isinstance(model, LocationScaleModel) else Fit(model)
        case "quantile curves":
            models: Any = {
                each.record("family").number("level", 0, 1): read_fit(each, functions)
                for each in record.records("fits")
            }
            record.require(models and list(models) == sorted(models), "fits", "in order of level")
            return QuantileCurves(models)
        case "density":
            return densities.read_density(record, functions)
    return densities.read_classifier(record, functions)
