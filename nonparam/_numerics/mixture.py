"""Sums of product kernels over a tree of boxes, in logarithms and right in relative terms.

A box too far away to matter is passed over. In up to three dimensions a crowded box of Gaussians
is replaced by a lattice: a Gaussian is the convolution of two narrower ones, and the trapezoid
rule gives that integral to rounding, so points are spread onto the lattice with one and targets
gather from it with the other. All terms are positive. A target whose sum is too small to trust
the lattice goes on down to the points themselves.
"""

import math

import numpy as np

from nonparam._numerics.arrays import BoolArray, FloatArray, IntArray
from nonparam._numerics.boxes import CHILD, LATTICE, START, STOP, WIDTH_RATIO
from nonparam._numerics.compiler import jit, jit_vector

STEP = 0.4  # a lattice's spacing, in units of the least width in its box
WINDOW = 32  # nodes that a target gathers from, along each axis
WIDE_WINDOW = 64  # nodes that a point spreads to, if it is up to WIDTH_RATIO times wider
NODES_A_POINT = (24, 24, 64)  # by the axes: a lattice with more is no faster, or too large
FEWEST_IN_SPACE = 6000  # points, for a lattice of three axes
TRUSTED = math.log(1e-8)  # windows lose 1e-17 of a box's mass, which is 1e-9 of this share
NEGLIGIBLE = math.log(1e-12)
PASSED = 8.5  # widths beyond a point, where its distribution function is 1 to rounding
EDGE = 1 + 1e-13  # a point on the edge of a window stays inside, however it was rounded


@jit
def _window(low: FloatArray, high: FloatArray, node: int) -> int:
    return WINDOW if low[node, -1] == high[node, -1] else WIDE_WINDOW


@jit
def _side(low: FloatArray, high: FloatArray, node: int, axis: int) -> float:
    """Count a lattice's nodes along an axis. Missing axes are negative, and have one."""
    if axis < 0:
        return 1.0
    steps = (high[node, axis] - low[node, axis]) / (STEP * low[node, -1])
    return np.floor(steps) + _window(low, high, node) + 1


@jit
def _sides(low: FloatArray, high: FloatArray, node: int) -> tuple[int, int, int]:
    """Count a lattice's planes, rows and columns."""
    last = low.shape[1] - 2
    planes, rows = _side(low, high, node, last - 2), _side(low, high, node, last - 1)
    return int(planes), int(rows), int(_side(low, high, node, last))


@jit
def _place(low: FloatArray, high: FloatArray, node: int, axis: int, value: float) -> float:
    """Give a coordinate in steps from a lattice's first node."""
    return (value - low[node, axis]) / (STEP * low[node, -1]) + _window(low, high, node) // 2 - 1


@jit
def _bell(out: FloatArray, count: int, place: float, variance: float) -> None:
    """Give the normal density at 0, 1, ..., each value from the last by two multiplications."""
    value = math.exp(-0.5 * place * place / variance) / math.sqrt(2 * math.pi * variance)
    ratio, decay = math.exp((place - 0.5) / variance), math.exp(-1 / variance)
    for k in range(count):
        out[k] = value
        value *= ratio
        ratio *= decay


@jit
def plan_lattices(links: IntArray, low: FloatArray, high: FloatArray, covered: BoolArray) -> int:
    """Give a lattice to each largest box that is crowded enough. Count the nodes in all."""
    last, size = low.shape[1] - 2, 0
    for node in range(len(links)):
        nodes, points = 1.0, links[node, STOP] - links[node, START]
        for axis in range(last + 1):
            nodes *= _side(low, high, node, axis)
        crowded = nodes <= NODES_A_POINT[last] * points and (last < 2 or points > FEWEST_IN_SPACE)
        alike = high[node, -1] <= WIDTH_RATIO * low[node, -1]
        child = links[node, CHILD]
        if child and crowded and alike and not covered[node]:
            links[node, LATTICE], covered[node] = size, True
            size += int(nodes)
        if child:
            covered[child] = covered[child + 1] = covered[node]
    return size


@jit_vector
def spread(
    table: FloatArray,
    links: IntArray,
    low: FloatArray,
    high: FloatArray,
    cumulative: BoolArray,
    lattices: FloatArray,
    bells: FloatArray,
) -> None:
    """Spread the points onto the lattices, then take running sums along the cumulative axes."""
    axes = len(cumulative)
    deep, down, across = bells[0], bells[1], bells[2]
    for node in range(len(links)):
        origin = links[node, LATTICE]
        if origin < 0:
            continue
        sides = planes, rows, columns = _sides(low, high, node)
        window = _window(low, high, node)
        for i in range(links[node, START], links[node, STOP]):
            width = table[axes, i] / low[node, axes]
            weight, corner = table[axes + 1, i], 0
            for axis in range(axes):
                place = _place(low, high, node, axis, table[axis, i])
                first = int(place) - window // 2 + 1
                side = sides[axis + 3 - axes]
                first = max(min(first, side - window), 0)
                _bell(bells[axis + 3 - axes], window, place - first, (width**2 - 0.5) / STEP**2)
                corner = corner * side + first
                if not cumulative[axis]:  # from unit area to unit height
                    weight *= math.sqrt(2 * math.pi) * width / STEP
            for plane in range(window if axes == 3 else 1):
                part = weight * deep[plane] if axes == 3 else weight
                for j in range(window if axes > 1 else 1):
                    share = part * down[j] if axes > 1 else part
                    at = np.uintp(origin + corner + (plane * rows + j) * columns)
                    for k in range(window):
                        lattices[at + np.uintp(k)] += share * across[k]
        stride = 1
        for axis in range(axes - 1, -1, -1):
            run = stride * sides[axis + 3 - axes]
            if cumulative[axis]:
                for start in range(origin, origin + planes * rows * columns, run):
                    for at_node in range(start + stride, start + run):
                        lattices[at_node] += lattices[at_node - stride]
            stride = run


@jit_vector
def _gather(
    target: FloatArray,
    origin: int,
    node: int,
    low: FloatArray,
    high: FloatArray,
    cumulative: BoolArray,
    lattices: FloatArray,
    bells: FloatArray,
) -> float:
    """Give the log of a box's sum from its lattice."""
    axes = len(cumulative)
    sides = _, rows, columns = _sides(low, high, node)
    corner = 0
    for axis in range(axes):
        place = _place(low, high, node, axis, target[axis])
        side, bell = sides[axis + 3 - axes], bells[axis + 3 - axes]
        first = int(max(min(place - WINDOW // 2 + 1, side - WINDOW), 0.0))
        corner = corner * side + first
        if cumulative[axis]:  # summation by parts, as the lattice holds running sums
            beyond = 0.0
            for k in range(WINDOW - 1, -1, -1):
                passed = 0.5 * math.erfc((first + k - place) * STEP)
                bell[k], beyond = passed - beyond, passed
        elif abs(place - first - WINDOW // 2) > WINDOW:
            return -np.inf
        else:
            _bell(bell, WINDOW, place - first, 0.5 / STEP**2)
    total, deep, down, across = 0.0, bells[0], bells[1], bells[2]
    step, count = np.uintp(columns), min(WINDOW, columns)  # a constant count is not vectorised
    if axes == 1:
        for k in range(count):
            total += across[k] * lattices[np.uintp(origin + corner + k)]
        return np.log(max(total, 0.0))
    for plane in range(WINDOW if axes == 3 else 1):
        part = deep[plane] if axes == 3 else 1.0
        for j in range(0, WINDOW, 4):
            a, b, c, d = part * down[j], part * down[j + 1], part * down[j + 2], part * down[j + 3]
            for k in range(count):
                at = np.uintp(origin + corner + (plane * rows + j) * columns + k)
                upper = a * lattices[at] + b * lattices[at + step]
                lower = c * lattices[at + step + step] + d * lattices[at + step + step + step]
                total += across[k] * (upper + lower)
    return np.log(max(total, 0.0))


@jit_vector
def _gaussian_points(
    target: FloatArray,
    table: FloatArray,
    start: int,
    count: int,
    cumulative: BoolArray,
    exponents: FloatArray,
) -> float:
    """Give the log of a sum of Gaussians, whose log weights are in `exponents`."""
    axes, first = len(cumulative), np.uintp(start)
    for axis in range(axes):
        place, x, widths = target[axis], table[axis], table[axes]
        if cumulative[axis]:
            for i in range(count):
                t = (place - x[start + i]) / widths[start + i]
                exponents[i] += np.log(0.5 * math.erfc(-t / math.sqrt(2))) if t < PASSED else 0.0
        else:
            for i in range(count):
                t = (place - x[first + np.uintp(i)]) / widths[first + np.uintp(i)]
                exponents[i] -= 0.5 * t * t
    peak, total = -np.inf, 0.0
    for i in range(count):
        peak = max(peak, exponents[i])
    for i in range(count):  # exp as the 64th power of a series, which runs on vectors
        z = max(exponents[i] - peak, -40.0) / 64
        value = 1 / 720 + z * (1 / 5040 + z * (1 / 40320 + z / 362880))
        value = 1 + z * (1 + z * (1 / 2 + z * (1 / 6 + z * (1 / 24 + z * (1 / 120 + z * value)))))
        for _ in range(6):
            value *= value
        total += value
    return peak + math.log(total) if peak > -np.inf else peak


@jit_vector
def _compact_points(
    target: FloatArray,
    table: FloatArray,
    start: int,
    count: int,
    cumulative: BoolArray,
    polynomials: FloatArray,
    work: FloatArray,
) -> float:
    """Give the log of a sum of compact kernels, whose weights are in the first row of `work`."""
    axes, first = len(cumulative), np.uintp(start)
    terms, t, values = work[0], work[1], work[2]
    for axis in range(axes):
        place, x, widths, integrated = target[axis], table[axis], table[axes], cumulative[axis]
        for i in range(count):
            t[i] = (place - x[first + np.uintp(i)]) / widths[first + np.uintp(i)]
            values[i] = polynomials[int(integrated), -1]
        for power in range(polynomials.shape[1] - 2, -1, -1):
            coefficient = polynomials[int(integrated), power]
            for i in range(count):
                values[i] = values[i] * abs(t[i]) + coefficient
        for i in range(count):
            inside = 0.5 + t[i] * values[i] if integrated else values[i]
            outside = 1.0 if integrated and t[i] > 0 else 0.0
            terms[i] *= max(inside, 0.0) if abs(t[i]) <= EDGE else outside
    total = 0.0
    for i in range(count):
        total += terms[i]
    return np.log(total)


@jit
def _reach(
    target: FloatArray, node: int, low: FloatArray, high: FloatArray, cumulative: BoolArray
) -> tuple[float, float, bool]:
    """Give the squared distance to a box and the longest gap along an axis, both in widths.

    The third value says whether every point of the box lies wholly below the target.
    """
    squared, longest, passed = 0.0, 0.0, True
    for axis in range(len(cumulative)):
        over = (target[axis] - high[node, axis]) / high[node, -1]
        gap = max((low[node, axis] - target[axis]) / high[node, -1], 0.0)
        if not cumulative[axis]:
            gap = max(gap, over)
        squared, longest = squared + gap * gap, max(longest, gap)
        passed = passed and cumulative[axis] and over > PASSED
    return squared, longest, passed


@jit
def _log_add(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b))) if min(a, b) > -np.inf else max(a, b)


@jit
def log_sums(
    table: FloatArray,
    links: IntArray,
    low: FloatArray,
    high: FloatArray,
    lattices: FloatArray,
    log_mass: FloatArray,
    weights: FloatArray,
    cumulative: BoolArray,
    polynomials: FloatArray,
    targets: FloatArray,
    left_out: IntArray,
    floor: FloatArray,
    stack: IntArray,
    work: FloatArray,
    out: FloatArray,
) -> None:
    """Give the log of each target's sum, without the table's point `left_out` (if not -1).

    Errors are small beside the sum plus exp(floor). The Gaussian has no `polynomials`, and its
    `weights` are logs.
    """
    axes, gaussian, terms = len(cumulative), polynomials.shape[1] == 0, work[0]
    for j in range(len(targets)):
        target, total = targets[j], -np.inf
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node, known = stack[depth], max(total, floor[j])
            squared, longest, passed = _reach(target, node, low, high, cumulative)
            if log_mass[node] - 0.5 * squared <= known + NEGLIGIBLE if gaussian else longest > EDGE:
                continue
            start, stop, child = links[node, START], links[node, STOP], links[node, CHILD]
            complete = not start <= left_out[j] < stop
            if passed and complete:
                total = _log_add(total, log_mass[node])
                continue
            if links[node, LATTICE] >= 0 and complete:
                origin = links[node, LATTICE]
                value = _gather(target, origin, node, low, high, cumulative, lattices, work)
                if max(value, known) > log_mass[node] + TRUSTED:
                    total = _log_add(total, value)
                    continue
            if child:  # the box that may add more goes first, so that more can be passed over
                excess = _reach(target, child, low, high, cumulative)[0]
                excess -= _reach(target, child + 1, low, high, cumulative)[0]
                swap = excess > 2 * (log_mass[child] - log_mass[child + 1])
                stack[depth], stack[depth + 1] = child + 1 - swap, child + swap
                depth += 2
                continue

            tied = complete
            for axis in range(axes + 1):
                tied = tied and low[node, axis] == high[node, axis]
            count = 1 if tied else stop - start
            for i in range(count):
                terms[i] = weights[np.uintp(start + i)]
            if tied:
                terms[0] = log_mass[node] if gaussian else math.exp(log_mass[node])
            if not complete:
                terms[left_out[j] - start] = -np.inf if gaussian else 0.0
            if gaussian:
                value = _gaussian_points(target, table, start, count, cumulative, terms)
            else:
                value = _compact_points(target, table, start, count, cumulative, polynomials, work)
            total = _log_add(total, value)
        out[j] = total
