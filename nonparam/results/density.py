"""The result of `nonparam.density` for one variable or several."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nonparam._numerics.arrays import FloatArray
from nonparam.data import checks
from nonparam.data.columns import is_frame
from nonparam.data.rows import points_of
from nonparam.densities.exact import KernelEstimate
from nonparam.densities.grid import mesh
from nonparam.errors import NonparamError
from nonparam.formula.frame import ModelFrame
from nonparam.formula.schema import Schema
from nonparam.formula.syntax import Node
from nonparam.plotting import Curve, Layer, Panel, Points, Rug, Surface, draw, draw_each
from nonparam.results import density_plots, density_tables
from nonparam.results.density_arguments import by_position, generator, probabilities, read_grid
from nonparam.tables import Summary
from nonparam.tables.files import Destination

MAX_DRAWS = 10**9


@dataclass(frozen=True, eq=False, repr=False)
class Density:
    """A kernel density estimate, as `nonparam.density` returns it.

    Wherever it takes `newdata`, that is a frame or a dict with the formula's columns, or bare
    values of the variables: a number or a vector for one, and for several an array with a column
    each. A frame or a Series gives a Series on its index. As with scipy's distributions, an array
    gives an array and a number a float.

    Examples
    --------
    >>> import nonparam
    >>> estimate = nonparam.density("~ x", {"x": [0.0, 1.0, 2.0]}, bw=1)
    >>> round(estimate.pdf(1), 4), round(estimate.cdf(1), 4), round(estimate.logpdf(50), 3)
    (0.2943, 0.5, -1154.018)
    """

    _frame: ModelFrame
    _estimate: KernelEstimate

    def __repr__(self) -> str:
        return f"<Density {self._frame.formula!r}: {self.nobs} rows, bandwidth {self.bandwidth}>"

    @property
    def bandwidth(self) -> Any:
        """The kernel's standard deviation: a number, one an axis, or its covariance matrix."""
        return density_tables.bandwidth_of(self._estimate.window, self._frame.variables)

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._frame.rows.count

    def pdf(self, newdata: Any) -> Any:
        """Evaluate the density. Along dates and durations it is per second."""
        return self._evaluate(newdata, "pdf", lambda at: np.exp(self._estimate.logpdf(at)))

    def logpdf(self, newdata: Any) -> Any:
        """Evaluate the log density, which stays right where the density underflows."""
        return self._evaluate(newdata, "logpdf", self._estimate.logpdf)

    def cdf(self, newdata: Any) -> Any:
        """Give the probability that no variable is above its value in `newdata`."""
        return self._evaluate(newdata, "cdf", self._estimate.cdf)

    def quantile(self, p: Any) -> Any:
        """Invert `cdf`, for one variable, at a probability or an array of them."""
        variable, *others = self._frame.variables
        if others:
            raise NonparamError(
                f"quantile needs one variable, and this density has {len(others) + 1}. Estimate "
                "the density of one, or a conditional density such as 'y ~ x'."
            )
        values = variable.restore(self._estimate.quantile(probabilities("p", p)))
        return values if np.ndim(p) else values.tolist()[0]

    def sample(self, n: int, rng: Any = None) -> Any:
        """Draw `n` points: an array for one variable, and a frame for several.

        `rng` is a seed or a numpy Generator.
        """
        checks.within_limit("draws", checks.whole("n", n), MAX_DRAWS, "Draw them in batches.")
        columns = density_tables.restored(
            self._frame.variables, self._estimate.sample(int(n), generator(rng))
        )
        return pd.DataFrame(columns) if len(columns) > 1 else columns.popitem()[1]

    def grid(self, points: Any = None, limits: Any = None) -> pd.DataFrame:
        """Tabulate the density: a column a variable, then ``density``.

        Parameters
        ----------
        points
            The number of evenly spaced nodes, for all axes or for each. By default there are
            enough to resolve every kernel, and wide stretches without data are skipped.
        limits
            The ends of the grid, given as `bounds` are. By default it covers all the data.
        """
        variables = self._frame.variables
        nodes = read_grid(self._estimate, variables, points, limits)
        return density_tables.grid_frame(
            variables, mesh(nodes), density_plots.heights(self._estimate, nodes).ravel()
        )

    def summary(self) -> Summary:
        """Give the rows used, the kernel, and each variable's bandwidth and range."""
        tables = density_tables.estimate_tables(self._frame, self._estimate, self._frame.variables)
        return Summary("Kernel density estimate", tables)

    def plot(
        self, kind: str | None = None, ax: Any = None, *, hdr: Any = None, **style: Any
    ) -> Any:
        """Draw the density over the body of the data, and return the axes.

        Parameters
        ----------
        kind
            ``"curve"`` draws each variable's own density with a rug, a panel a variable.
            For two variables the default is ``"contour"``; there are also ``"image"`` and
            ``"persp"``.
        ax
            Where to draw.
        hdr
            Draw the contours of the highest-density regions that hold these probabilities.
            True means 25%, 50%, 75% and 95%.
        **style
            Such as `title`, `xlim`, `color`, ``rug=False`` or ``points=True``.
        """
        variables = self._frame.variables
        kinds = ("contour", "image", "persp", "curve") if len(variables) == 2 else ("curve",)
        kind = checks.one_of("kind", kinds[0] if kind is None else kind, kinds)
        hdr = (0.25, 0.5, 0.75, 0.95) if hdr is True else None if hdr is False else hdr
        checks.at_most_one(hdr=hdr, levels=style.get("levels"))
        if hdr is not None and kind != "contour":
            raise NonparamError('hdr sets the contours of two variables: use kind="contour".')
        if kind != "curve":
            return draw(self._surface(kind, hdr, style), ax, **style)
        panels = [self._curve(axis, style) for axis in range(len(variables))]
        return draw_each(panels, ax, **style)

    def save(self, path: Destination) -> None:
        """Write a file that `nonparam.load` reads. A density is its rows, so it holds them all.

        Examples
        --------
        >>> import io, nonparam
        >>> file = io.BytesIO()
        >>> nonparam.density("~ x", {"x": [0.0, 1.0, 2.0]}, bw=1).save(file)
        >>> nonparam.load(io.BytesIO(file.getvalue())).nobs
        3
        """
        from nonparam.storage.files import save

        save(self, path)

    def _curve(self, axis: int, style: Mapping[str, Any]) -> Panel:
        variable, estimate = self._frame.variables[axis], self._estimate
        estimate = estimate.marginal(slice(axis, axis + 1))
        (x,) = density_plots.picture_nodes([estimate], [variable], style)
        rug = Rug(density_plots.within(x, estimate.rows.subsample.x[variable.label]))
        layers: list[Layer] = [Curve(x, density_plots.heights(estimate, [x])), rug]
        return density_plots.panel(
            variable,
            density_plots.height_label(variable),
            layers,
            estimate.rows,
            [density_plots.extent(x)],
        )

    def _surface(self, kind: str, hdr: Any, style: Mapping[str, Any]) -> Panel:
        first, second = variables = self._frame.variables
        x, y = density_plots.picture_nodes([self._estimate], variables, style)
        z = density_plots.heights(self._estimate, [x, y])
        surface = Surface(x, y, z, density_plots.height_label(*variables), kind)
        if hdr is not None:
            surface = density_plots.highest_density(x, y, z, probabilities("hdr", hdr))
        layers: list[Layer] = [surface]
        if style.get("points"):
            layers.append(Points(*self._estimate.subsample.T))
        limits = [density_plots.extent(x), density_plots.extent(y)]
        return density_plots.panel(first, second, layers, self._frame.rows, limits)

    def _evaluate(
        self, newdata: Any, name: str, function: Callable[[FloatArray], FloatArray]
    ) -> Any:
        schema, labels = self._frame.schema, self._estimate.labels
        if isinstance(newdata, float | np.ndarray) and np.asarray(newdata).dtype.kind == "f":
            newdata = np.nan_to_num(newdata, nan=np.nan)  # infinity becomes the largest float
        named = newdata if is_frame(newdata) else by_position(newdata, labels)
        if isinstance(named, Mapping | pd.DataFrame) and set(labels) <= set(named):
            schema = _as_they_stand(schema)
        sample, placement = schema.read(named)
        values = function(points_of(sample.x, labels))
        if named is newdata or isinstance(newdata, pd.Series):
            return placement.series(values, name)
        return placement.spread(values) if np.ndim(newdata) else placement.spread(values).item()


def _as_they_stand(schema: Schema) -> Schema:
    """Read columns that already hold the variables' values, such as one named ``log(x)``."""
    return Schema({k: replace(s, node=Node("name", k, 0)) for k, s in schema.predictors.items()})
