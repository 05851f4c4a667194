"""Sums of Gaussians, and their moments, in a time that is linear in the points and the targets.

A normal density is the convolution of two narrower ones. With φ(·; v) the one of variance v,

    φ(t − x; λ²) = ∫ φ(t − u; ½) φ(u − x; λ² − ½) du,

and the trapezoid rule in u, at a spacing s, errs by a share of 2 exp(−π² / 2s²) at most (Trefethen
and Weideman 2014). So the points x are spread onto a lattice of u with the second factor, and the
targets t gather from it with the first, much as in Greengard and Lee's (2004) Gaussian gridding.
Every term is positive, so a sum keeps its relative accuracy until it is as small as what the
windows cut off.

Given t and x with λ = 1, 2(u − t) is normal with mean x − t and variance 1. To gather with the
Hermite polynomial Heₖ(2(u − t)) as a factor gives the moment Σ w (x − t)ᵏ exp(−(x − t)²/2).

Neighbouring points share a patch of nodes, and are spread or gathered by one matrix product.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.lattice import fill_bells, fill_steps
from nonparam._numerics.threads import even_slices, map_blocks, one_blas_thread
from nonparam.data.rows import add

Patch = tuple[slice, ...]

# Measured, in multiply-adds of a matrix product: taking up a patch, and each node of it.
_PATCH_COST, _NODE_COST = 500_000, 30
_CACHED_ENTRIES = 2**17  # a batch's largest array stays within a megabyte
_BLOCK_PRODUCTS = 2**25  # some ten milliseconds of work in all, which repays starting a thread


@dataclass(frozen=True)
class Spacing:
    """The `step` between nodes, and the `window` of nodes along an axis that a target uses."""

    step: float
    window: int

    @classmethod
    def of(cls, axes: int, order: int = 0) -> "Spacing":
        """Keep what windows cut off near 1e-17, and the trapezoid rule's error near 1e-13.

        Each order of moment magnifies both about tenfold. Plain sums of three axes, whose time
        goes as the cube of the window, settle for 2e-10.
        """
        if order:
            return cls(0.36, 38) if order <= 2 else cls(1 / 3, 48)
        return cls(0.4, 32) if axes < 3 else cls(0.45, 28)

    def spreading_window(self, widest: FloatArray | float) -> IntArray:
        """Count the nodes along an axis that points of up to this width are spread to."""
        return 2 * np.ceil(self.window / 2 * np.sqrt(2 * np.square(widest) - 1)).astype(np.intp)

    def sides(self, extents: FloatArray, widest: FloatArray | float = 1.0) -> FloatArray:
        """Count the nodes along the axes of a lattice for points of these extents."""
        return np.floor(extents / self.step) + 1 + self.spreading_window(widest)


class Lattice:
    """Σ wᵢ Πₖ K((tₖ − xᵢₖ) / λᵢ), where K is exp(−v²/2), or Φ along the `cumulative` axes.

    Points and targets have a row an axis. The `widths` λ are at least 1, and moments up to an
    `order` need them to be 1.
    """

    def __init__(
        self,
        points: FloatArray,
        weights: FloatArray,
        widths: FloatArray | float = 1.0,
        cumulative: Sequence[bool] = (),
        order: int = 0,
    ) -> None:
        self._spacing, self._orders = Spacing.of(len(points), order), order + 1
        self._cumulative = list(cumulative) or [False] * len(points)
        step, widest = self._spacing.step, float(np.max(widths))
        window, count = int(self._spacing.spreading_window(widest)), len(weights)
        self._low, self._margin = points.min(axis=1, keepdims=True), window // 2 - 1
        sides = self._spacing.sides(points.max(axis=1) - self._low[:, 0], widest)
        self._shape = tuple(sides.astype(int).tolist())

        places = self._places(points)
        variances = np.full(count, (np.square(widths) - 0.5) / step**2)
        # From bells of unit area to kernels of unit height.
        weights = weights * (math.sqrt(2 * math.pi) / step * widths) ** self._cumulative.count(
            False
        )
        rows, patches = self._patches(places, window, 1)

        def spread(block: slice) -> FloatArray:
            nodes = np.zeros(self._shape)
            for batch, patch in patches[block]:
                at = rows[batch]
                *bells, last = self._bells(places[:, at], variances[at], patch, window)
                product = weights[at, None]
                for bell in bells:
                    product = np.einsum("mi,mj->mij", product, bell[:, 0]).reshape(len(at), -1)
                nodes[patch] += (product.T @ last[:, 0]).reshape(nodes[patch].shape)
            return nodes

        # Each block fills a lattice of its own, so there are few, and only if it is crowded.
        blocks = min(count * window ** len(points) // _BLOCK_PRODUCTS, 8 * count // sides.prod(), 4)
        with one_blas_thread():
            size = math.ceil(len(patches) / max(blocks, 1))
            self._nodes: FloatArray = add(map_blocks(spread, len(patches), size))
        for axis in np.flatnonzero(self._cumulative):
            self._nodes.cumsum(axis, out=self._nodes)

    def gather(self, targets: FloatArray) -> FloatArray:
        """Give the moments about each target: by the order along each axis, and then by target."""
        (axes, count), window, orders = targets.shape, self._spacing.window, self._orders
        places, out = self._places(targets), np.empty((count, orders**axes))
        rows, patches = self._patches(places, window, orders)
        variances = np.full(count, 0.5 / self._spacing.step**2)

        def work(block: slice) -> None:
            for batch, patch in patches[block]:
                at = rows[batch]
                *bells, last = self._bells(places[:, at], variances, patch, window, gathering=True)
                side = last.shape[2]
                sums = last.reshape(-1, side) @ self._nodes[patch].reshape(-1, side).T
                for bell in reversed(bells):  # each takes a last axis of nodes to a first of orders
                    sums = bell @ sums.reshape(len(at), -1, bell.shape[2]).mT
                out[at] = sums.reshape(len(at), -1)

        blocks = 1 + count * orders * window**axes // _BLOCK_PRODUCTS
        with one_blas_thread():
            map_blocks(work, len(patches), math.ceil(len(patches) / blocks))
        return out.T.reshape(*[orders] * axes, count)

    def _places(self, points: FloatArray) -> FloatArray:
        return (points - self._low) / self._spacing.step + self._margin

    def _bells(
        self,
        places: FloatArray,
        variances: FloatArray,
        patch: Patch,
        window: int,
        gathering: bool = False,
    ) -> Iterator[FloatArray]:
        for along, nodes, cumulative in zip(places, patch, self._cumulative, strict=True):
            out = np.zeros((len(along), self._orders if gathering else 1, nodes.stop - nodes.start))
            fill = fill_steps if gathering and cumulative else fill_bells
            fill(along - nodes.start, variances, window, out)
            yield out

    def _patches(
        self, places: FloatArray, window: int, orders: int
    ) -> tuple[IntArray, list[tuple[slice, Patch]]]:
        """Order the points by cell, and list batches of them with the nodes that they reach."""
        (axes, count), starts = places.shape, [side - window + 1 for side in self._shape]

        def cost(cell: int) -> float:
            nodes = math.prod(min(window + cell - 1, side) for side in self._shape)
            cells = min(math.prod(math.ceil(each / cell) for each in starts), count)
            return count * orders * nodes + cells * (_PATCH_COST + _NODE_COST * nodes)

        cell = min((3, 5, 9, 17, 33), key=cost)
        keys, cells = np.zeros(count, np.intp), [math.ceil(each / cell) for each in starts]
        for along, most, across in zip(places, starts, cells, strict=True):
            keys = (
                keys * across + np.clip(along - (window // 2 - 1), 0, most - 1).astype(int) // cell
            )
        rows = keys.astype(np.min_scalar_type(math.prod(cells))).argsort(kind="stable")
        sizes = np.bincount(keys)
        occupied, stops = np.flatnonzero(sizes), sizes[sizes > 0].cumsum().tolist()
        corners = (cell * np.array(np.unravel_index(occupied, cells))).T.tolist()
        longest = max(_CACHED_ENTRIES // (orders * (window + cell) ** max(axes - 1, 1)), 64)
        patches = []
        for corner, start, stop in zip(corners, [0, *stops], stops, strict=False):
            ends = zip(corner, self._shape, strict=True)
            patch = tuple(slice(low, min(low + window + cell - 1, side)) for low, side in ends)
            batches = even_slices(slice(start, stop), math.ceil((stop - start) / longest))
            patches += [(batch, patch) for batch in batches]
        return rows, patches
