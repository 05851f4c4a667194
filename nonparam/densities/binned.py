"""Densities on a grid: bin, convolve, and repair the result if the grid was too coarse.

At node j the estimate is Σₗ cₗ K((j − l) δ / h) / nh, for counts cₗ at a spacing δ (Wand 1994).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.binning import Grid
from nonparam.errors import warn
from nonparam.kernel_sums.kernels import Kernel

MAX_GRID_NODES = 2**22  # 32 MB an array
_MASS_ERROR = 0.02  # of the sampled kernel: more would show in a plot
MAX_PLANE_SIDE = 2**11
_GAUSSIAN_REACH = 8.5  # widths, past which the kernel is below the rounding of its peak
_DIRECT_PRODUCTS = 2**22  # past this, convolving by FFT is quicker


def sample_kernel(kernel: Kernel, step: float, most: int, reach: float | None = None) -> FloatArray:
    """Evaluate the kernel's density at the multiples of `step` within `reach`, both in widths.

    There are at most `most` lags on each side.
    """
    reach = min(kernel.support, reach or _GAUSSIAN_REACH)
    lags = int(min(reach / step, most))
    return kernel.pdf(np.arange(-lags, lags + 1.0) * step)


def convolve(counts: FloatArray, taps: FloatArray) -> FloatArray:
    """Smooth a line of counts by symmetric taps, without wrapping round."""
    if len(counts) * len(taps) <= _DIRECT_PRODUCTS or len(taps) < 100:
        full = np.convolve(counts, taps)
    else:
        size = 1 << (len(counts) + len(taps)).bit_length()
        spectrum = np.fft.rfft(counts, size) * np.fft.rfft(taps, size)
        full = np.maximum(np.fft.irfft(spectrum, size), 0)
    return full[len(taps) // 2 :][: len(counts)]


def convolution_matrix(taps: FloatArray, size: int) -> FloatArray:
    """Give the symmetric matrix that convolves `size` counts with the taps."""
    by_lag, nodes = np.zeros(size + len(taps)), np.arange(size)
    by_lag[: len(taps) // 2 + 1] = taps[len(taps) // 2 :]
    return by_lag[np.abs(nodes[:, None] - nodes)]


@dataclass(frozen=True)
class KernelSum:
    """The density that a binned estimate stands in for. Equal weights may be one number."""

    columns: Sequence[FloatArray]
    weights: FloatArray | float
    kernel: Kernel
    widths: Sequence[float]

    def is_missed(self, values: FloatArray, grids: Sequence[Grid], mass: float = 1.0) -> bool:
        """Tell whether binned values are grossly wrong; `mass` is that of the sampled kernel.

        A grid coarser than the kernel does no harm while the density itself is smooth on it.
        """
        for axis, steps in enumerate(self._steps(grids)):
            if steps > 1 and abs(mass - 1) > _MASS_ERROR:
                return True
            if steps > 2:
                line = np.moveaxis(values, axis, 0)
                bends = np.diff(line, 2, axis=0, prepend=line[1:2], append=line[-2:-1])
                if np.abs(bends).max() >= 0.9 * values.max():  # a peak within one cell
                    return True
        return False

    def repair(
        self, binned: Callable[..., FloatArray], grids: Sequence[Grid], may_refine: bool
    ) -> tuple[Sequence[Grid], FloatArray]:
        """Run `binned` on finer grids if that is possible, or else sum exactly at these nodes."""
        longest = MAX_GRID_NODES // 2 if len(grids) == 1 else MAX_PLANE_SIDE // 2
        steps = [min(step, MAX_GRID_NODES) for step in self._steps(grids)]
        for nodes_per_sd in (8, 4, 2)[len(grids) - 1 :] if may_refine else ():
            factors = [math.ceil(nodes_per_sd * step) for step in steps]
            finer = [grid.refined(factor) for grid, factor in zip(grids, factors, strict=True)]
            if max(grid.size for grid in finer) <= longest:
                return finer, binned(*finer)
        warn(
            f"The grid is too coarse: its spacing is {max(self._steps(grids)):.3g} times the "
            "kernel's standard deviation. The values are exact at the nodes, but miss what lies "
            "between them. Use more nodes or a narrower range, or nonparam.density."
        )
        return grids, self._at_nodes(grids)

    def _steps(self, grids: Sequence[Grid]) -> list[float]:
        """Give each grid's spacing in standard deviations of the kernel."""
        pairs = zip(grids, self.widths, strict=True)
        return [grid.spacing / (width * self.kernel.sd) for grid, width in pairs]

    def _at_nodes(self, grids: Sequence[Grid]) -> FloatArray:
        """Add each point to the nodes in its reach, which on a coarse grid are few."""
        shape = tuple(grid.size for grid in grids)
        reach = min(self.kernel.support, _GAUSSIAN_REACH)
        spans = [reach * w / grid.spacing for grid, w in zip(grids, self.widths, strict=True)]
        places = [(x - g.low) / g.spacing for x, g in zip(self.columns, grids, strict=True)]
        firsts = [np.maximum(np.ceil(p - span), 0) for p, span in zip(places, spans, strict=True)]
        counts = [
            np.minimum(np.floor(place + span), size - 1) - first + 1
            for place, span, size, first in zip(places, spans, shape, firsts, strict=True)
        ]
        weights = np.broadcast_to(self.weights, len(places[0]))
        values = np.zeros(math.prod(shape))
        for offsets in product(*(range(int(count.max())) for count in counts)):
            near = np.flatnonzero(np.all([c > o for c, o in zip(counts, offsets, strict=True)], 0))
            mass = weights[near]
            nodes: list[IntArray] = []
            for axis, (grid, width) in enumerate(zip(grids, self.widths, strict=True)):
                nodes.append(firsts[axis][near].astype(np.intp) + offsets[axis])
                distance = self.columns[axis][near] - grid.nodes[nodes[-1]]
                mass = mass * self.kernel.pdf(distance / width) / width
            values += np.bincount(np.ravel_multi_index(nodes, shape), mass, len(values))
        return values.reshape(shape)
