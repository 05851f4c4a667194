"""The functions of each basis in a model, and of each tensor product of two."""

from typing import Any, NamedTuple, TypeGuard

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.bases.bspline import BSplines
from nonparam.core.protocols import Basis, Factor, FactorTerm
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError
from nonparam.inference.model import FittedModel
from nonparam.plotting import Curve, Panel, Surface
from nonparam.results.grids import grid_along
from nonparam.terms.tensor import Tensor

_TILE_NODES = 32


class _Margin(NamedTuple):
    """One side of a tensor product: a row a function, on even nodes."""

    label: str
    functions: FloatArray


def basis_panels(model: FittedModel) -> list[Panel]:
    """Draw a panel for each basis of one predictor, and then for each product of two."""
    columns = model.frame.rows.subsample.x
    factors = {id(factor): factor for term in model.frame.terms for factor in term}.values()
    panels = [_curves(factor, columns) for factor in factors if _is_basis(factor)]
    for label, term in zip(model.frame.term_labels, model.frame.terms, strict=True):
        if len(term) == 2 and all(map(_is_basis, term)):
            margins = [
                _Margin(part.label, _functions(part, _nodes(columns[part.variables[0].label])))
                for part in filter(_is_basis, term)
            ]
            panels.append(_tiles(label, *margins))
    tensors = tuple(factor.label for factor in factors if isinstance(factor, Tensor))
    for part in model.solution.components:
        if part.label.startswith(tensors) and len(axes := model.solution.knots[part.label]) == 2:
            margins = [
                _Margin(variable.label, BSplines(knots).matrix(_nodes(knots)).T)
                for variable, knots in zip(part.variables, axes, strict=False)
            ]
            panels.append(_tiles(part.label, *margins))
    if not panels:
        raise NonparamError(
            'kind="basis" needs a basis term such as ns(x, 4), or te() of two predictors. For a '
            'smoother try kind="kernel".'
        )
    return panels


def _is_basis(factor: Factor) -> TypeGuard[Basis | FactorTerm]:
    return isinstance(factor, Basis | FactorTerm) and len(factor.variables) == 1


def _nodes(values: FloatArray) -> FloatArray:
    return np.linspace(values.min(), values.max(), _TILE_NODES)


def _functions(factor: Any, grid: FloatArray) -> FloatArray:
    """Evaluate a basis, a row a function."""
    at = {factor.variables[0].label: grid}
    if isinstance(factor, Basis):
        return factor.matrix(at).T
    return np.equal.outer(np.arange(len(factor.factor.levels)), factor.codes(at)).astype(float)


def _scaled(functions: FloatArray) -> FloatArray:
    sizes = np.abs(functions).max(axis=1, keepdims=True)
    return np.asarray(functions / np.where(sizes > 0, sizes, 1))


def _curves(factor: Any, columns: Any) -> Panel:
    (variable,) = factor.variables
    x = columns[variable.label]
    if isinstance(factor, Basis):
        grid = grid_along(variable, x, 100)
    else:
        grid = np.unique(x[:: len(x) // 5000 or 1])
    functions, height = _functions(factor, grid), "Basis function"
    sizes = np.abs(functions).max(axis=1)
    if sizes.max() > 10 * sizes.min() > 0:  # raw powers would hide one another
        functions, height = _scaled(functions), "Scaled basis function"
    return Panel(variable, height, [Curve(grid, row) for row in functions], title=factor.label)


def _tiles(title: str, across: _Margin, up: _Margin) -> Panel:
    """Set out the products as a table of small images, each over the whole plane."""
    axes, places, strips = [], [], []
    for margin in (across, up):
        functions = _scaled(margin.functions)
        count = len(functions)
        strip = np.pad(functions, ((0, 0), (1, 1)), constant_values=np.nan).ravel()
        axes.append(Variable(f"Function of {margin.label}", "factor", tuple(range(1, count + 1))))
        places.append((np.arange(len(strip)) + 0.5) * count / len(strip) - 0.5)
        strips.append(strip)
    surface = Surface(places[0], places[1], np.outer(*strips), "Scaled basis function", "image")
    return Panel(axes[0], axes[1], [surface], title)
