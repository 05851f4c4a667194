"""The result of `nonparam.density` for a formula with a response."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nonparam._numerics.arrays import FloatArray
from nonparam.data import checks
from nonparam.data.rows import points_of
from nonparam.data.variables import Variable
from nonparam.densities.conditional import ConditionalEstimate
from nonparam.densities.grid import mesh
from nonparam.errors import NonparamError, warn
from nonparam.formula.frame import ModelFrame
from nonparam.formula.schema import Placement
from nonparam.plotting import Curve, Layer, Points, Surface, draw
from nonparam.results import density_plots, density_tables
from nonparam.results.density_arguments import generator, probabilities, read_grid
from nonparam.tables import Summary
from nonparam.tables.files import Destination

_FAN_NODES = 121


@dataclass(frozen=True, eq=False, repr=False)
class ConditionalDensity:
    """The density of a response given predictors, f(y | x) = f(x, y) / f(x).

    `newdata` is a frame or a dict. `pdf`, `logpdf` and `cdf` need the response in it; for the
    other methods a model of one predictor also takes a number or a vector.

    Examples
    --------
    >>> import nonparam
    >>> data = {"x": [0.0, 1.0, 2.0], "y": [1.0, 3.0, 7.0]}
    >>> estimate = nonparam.density("y ~ x", data, bw=(0.5, 1))
    >>> estimate.mean([0, 1]).round(3).tolist()
    [1.24, 3.213]
    >>> estimate.quantile([0.25, 0.75], 1).round(2)
       0.25  0.75
    0  2.16  3.91
    """

    _frame: ModelFrame
    _estimate: ConditionalEstimate
    _response: Variable

    def __repr__(self) -> str:
        formula = self._frame.formula
        return f"<ConditionalDensity {formula!r}: {self.nobs} rows, bandwidth {self.bandwidth}>"

    @property
    def bandwidth(self) -> Any:
        """The kernels' standard deviations (h, g): each predictor's, then the response's."""
        return density_tables.bandwidth_of(self._estimate.joint.window, self._variables)

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._frame.rows.count

    def pdf(self, newdata: Any) -> pd.Series:
        """Evaluate the density of each row's response, given its predictors."""
        return np.exp(self.logpdf(newdata)).rename("pdf")

    def logpdf(self, newdata: Any) -> pd.Series:
        """Evaluate the log density, which stays right far from the data."""
        x, y, placement = self._read(newdata, response=True)
        return placement.series(_checked(self._estimate.logpdf(x, y)), "logpdf")

    def cdf(self, newdata: Any) -> pd.Series:
        """Give the probability of a response up to each row's, given its predictors."""
        x, y, placement = self._read(newdata, response=True)
        return placement.series(_checked(self._estimate.cdf(x, y)), "cdf")

    def mean(self, newdata: Any) -> pd.Series:
        """Give the conditional mean. Without `bounds` it is the Nadaraya-Watson fit."""
        x, _, placement = self._read(newdata)
        return self._responses(_checked(self._estimate.mean(x)), placement, "mean")

    def quantile(self, p: Any, newdata: Any) -> Any:
        """Give conditional quantiles: a Series for one probability, or a column for each."""
        levels = probabilities("p", p)
        x, _, placement = self._read(newdata)
        curves = _checked(self._quantiles(x, levels))
        columns = {
            level: self._responses(curve, placement, level)
            for level, curve in zip(levels.tolist(), curves, strict=True)
        }
        return pd.DataFrame(columns, placement.index) if np.ndim(p) else columns.popitem()[1]

    def sample(self, newdata: Any, rng: Any = None) -> pd.Series:
        """Draw one response for each row. `rng` is a seed or a numpy Generator."""
        x, _, placement = self._read(newdata)
        draws = _checked(self._estimate.quantile(x, generator(rng).random(len(x))))
        return self._responses(draws, placement, self._response.label)

    def grid(self, points: Any = None, limits: Any = None) -> pd.DataFrame:
        """Tabulate the density as `Density.grid` does: the predictors, then the response."""
        nodes = mesh(read_grid(self._estimate.joint, self._variables, points, limits))
        values = np.exp(self._estimate.logpdf(nodes[:, :-1], nodes[:, -1], tails=False))
        return density_tables.grid_frame(self._variables, nodes, _checked(values))

    def summary(self) -> Summary:
        """Give the rows used, the kernel, and each variable's bandwidth and range."""
        tables = density_tables.estimate_tables(self._frame, self._estimate.joint, self._variables)
        return Summary("Conditional kernel density estimate", tables)

    def plot(self, kind: str = "fan", ax: Any = None, *, p: Any = None, **style: Any) -> Any:
        """Draw the response's distribution along one predictor, and return the axes.

        Parameters
        ----------
        kind
            ``"fan"`` draws the median and bands between quantiles. ``"contour"``, ``"image"``
            and ``"persp"`` draw the density.
        ax
            Where to draw.
        p
            The probabilities that the bands of a fan hold: by default 0.5 and 0.9.
        **style
            Such as `title`, `xlim`, `color` or ``points=False``.
        """
        checks.one_of("kind", kind, ("fan", "contour", "image", "persp"))
        if len(self._variables) > 2:
            raise NonparamError(
                f"plot needs one predictor, and there are {len(self._frame.variables)}. Draw "
                "quantile(p, newdata) along one of them, with the others held fixed."
            )
        if p is not None and kind != "fan":
            raise NonparamError('p sets the bands of a fan: use kind="fan".')
        joint, (predictor, response) = self._estimate.joint, self._variables
        x, y = density_plots.picture_nodes([joint], self._variables, style)
        across = density_plots.shown("xlim", style, predictor, [joint], margin=0)
        layers: list[Layer] = (
            [Points(*joint.subsample.T)] if style.get("points", kind == "fan") else []
        )
        if kind == "fan":
            masses = probabilities("p", (0.5, 0.9) if p is None else p)
            layers += self._fan(np.linspace(*across, _FAN_NODES), masses)
        else:
            x = np.linspace(*across, len(x))
            nodes = mesh([x, y])
            z = np.exp(self._estimate.logpdf(nodes[:, :1], nodes[:, 1], tails=False))
            layers.append(Surface(x, y, z.reshape(len(x), -1), "conditional density", kind))
        return draw(
            density_plots.panel(
                predictor, response, layers, joint.rows, [across, density_plots.extent(y)]
            ),
            ax,
            **style,
        )

    def save(self, path: Destination) -> None:
        """Write a file that `nonparam.load` reads. A density is its rows, so it holds them all.

        Examples
        --------
        >>> import io, nonparam
        >>> file = io.BytesIO()
        >>> nonparam.density("y ~ x", {"x": [0, 1, 2], "y": [1, 3, 7]}, bw=1).save(file)
        >>> nonparam.load(io.BytesIO(file.getvalue())).nobs
        3
        """
        from nonparam.storage.files import save

        save(self, path)

    @property
    def _variables(self) -> tuple[Variable, ...]:
        return (*self._frame.variables, self._response)

    def _fan(self, x: FloatArray, masses: FloatArray) -> list[Curve]:
        masses = np.unique(masses)
        median, *ends = self._quantiles(x[:, None], (1 + np.r_[0, -masses, masses]) / 2)
        curves = [Curve(x, median, label="median", series=0)]
        for series, mass in enumerate(masses, 1):
            lower, upper = ends[series - 1 :: len(masses)]
            label = f"middle {100 * mass:g}%"
            edges = np.r_[x, np.nan, x], np.r_[lower, np.nan, upper]
            curves += [Curve(x, np.full(len(x), np.nan), lower, upper, series=0)]
            curves += [Curve(*edges, label=label, series=series)]
        return curves

    def _quantiles(self, x: FloatArray, levels: FloatArray) -> FloatArray:
        roots = self._estimate.quantile(np.tile(x, (len(levels), 1)), levels.repeat(len(x)))
        return roots.reshape(len(levels), len(x))

    def _read(self, newdata: Any, response: bool = False) -> tuple[FloatArray, Any, Placement]:
        sample, placement = self._frame.schema.read(newdata, response=response)
        return points_of(sample.x), sample.y, placement

    def _responses(self, values: FloatArray, placement: Placement, name: Any) -> pd.Series:
        restored = self._response.restore(placement.spread(values))
        return pd.Series(restored, placement.index, name=name)


def _checked(values: FloatArray) -> FloatArray:
    if empty := int(np.isnan(np.atleast_2d(values)[:1]).sum()):
        warn(
            f"No row is within the kernel's reach at {empty} of {values.shape[-1]} points, "
            "which get NaN. Give a wider bw."
        )
    return values
