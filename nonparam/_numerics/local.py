"""Loops that fit a kernel-weighted polynomial at each target (Fan and Gijbels 1996).

At a target t the fit minimises Σ wᵢ Kᵢ (yᵢ − p(xᵢ))², with Kᵢ the kernel at (xᵢ − t) / h. If the
polynomials qⱼ are orthogonal under the weights wK, with squared norms cⱼ, then p(t) = Σ lᵢ yᵢ for

    lᵢ = wᵢ Kᵢ Σⱼ qⱼ(t) qⱼ(xᵢ) / cⱼ.

Its variance is Σ lᵢ² var(yᵢ), and a unit weight at t has the leverage Σⱼ qⱼ(t)² / cⱼ.
Orthogonalising keeps the digits that normal equations would square away.

The loops gather the points of a target's window into the rows of `work`, weigh them, and solve.
The gathered values are w, then optionally w y, then optionally w² var(y).
"""

import math

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.compiler import jit, jit_vector
from nonparam._numerics.proxies import NODES, ORDER, TO_SERIES
from nonparam._numerics.windows import NEAREST, START, STOP, variable

ALLOCATES = False  # which saves a seventh of the time, both to compile and to fit narrow windows

# The rows of the output.
ESTIMATE, INFLUENCE, VARIANCE, LOG_TOTAL = range(4)
# The rows of `work`; the coordinates and then the polynomials follow.
KERNEL, SCRATCH, MASS, RESPONSE, NOISE, COORDINATES = range(6)

LANES = 16  # loops over a multiple of this many points need no scalar remainder
TEAM = 24  # targets: as many as the proxies, so that condensing costs each about one pass
# Sums of signed proxies that cancel to less than this share have under twelve digits left.
_CANCELLED = 1e-4
_RESWEPT = 1e-3  # of a squared norm: Gram-Schmidt that leaves less is repeated ("twice is enough")
# A squared norm is rounding if it is this share of what it began as, or of its terms' sizes.
_LOST, _LOST_IN_PROXIES = 1e-24, 1e-10
# The longest radius of a run, in widths, over which `ORDER` proxies sum a compact kernel. For a
# Gaussian mean or polynomial it is these over the target's distance, or over 3 if that is more.
_COMPACT_RADIUS, _MEAN_RADIUS, _POLYNOMIAL_RADIUS = 0.25, 6.0, 3.0

# Sorted points and their values; the places and values of the runs' proxies; the runs' radii; and
# log₂ of the points in a leaf. Runs are numbered from left to right, a parent between its halves.
Tree = tuple[FloatArray, FloatArray, FloatArray, FloatArray, FloatArray, int]

_NORMAL, _COSINE = 0, 4  # the ends of the list of bases in `nonparam.kernel_sums.kernels`
# Twelve terms give exp(r) to 1e-14 for |r| ≤ log(2) / 2.
_EXP_SERIES = np.array([1 / math.factorial(k) for k in range(11, -1, -1)])
_LOG_2 = math.log(2)
_ROUNDER = 1.5 * 2**52  # adding this leaves the nearest whole number in the last bits


@jit
def _pad(work: FloatArray, count: int, axes: int) -> int:
    """Fill up with weightless points, set the kernel row to one, and return the new count."""
    padded = (count + LANES - 1) & -LANES
    for row in range(SCRATCH, COORDINATES + axes):
        for i in range(LANES):
            work[np.uintp(row), np.uintp(count + i)] = 0.0
    for i in range(padded):
        work[KERNEL, i] = 1.0
    return padded


@jit
def vector_exp(z: float) -> float:
    """Give exp(z), or e⁻³⁰⁰ if that is more, as 2ⁿ exp(r): the library's does not vectorise."""
    z = max(z, -300.0)
    rounded = np.float64(z * (1 / _LOG_2) + _ROUNDER)
    r = z - (rounded - _ROUNDER) * _LOG_2
    even = odd = 0.0
    for k in range(0, len(_EXP_SERIES), 2):
        even, odd = even * (r * r) + _EXP_SERIES[k + 1], odd * (r * r) + _EXP_SERIES[k]
    return (even + r * odd) * np.int64((rounded.view(np.int64) + 1023) << 52).view(np.float64)


@jit
def _weigh(work: FloatArray, row: int, count: int, target: float, base: int, power: int) -> None:
    """Multiply the kernel row by the shape at u - target; the Gaussian is scaled to 1 at u = 0."""
    if base == _NORMAL:
        for i in range(count):
            work[KERNEL, i] *= vector_exp(work[row, i] * (2 * target - work[row, i]) * (power / 2))
    elif base == _COSINE:
        for i in range(count):
            inside = max(1 - abs(work[row, i] - target), 0.0)
            work[KERNEL, i] *= math.sin(math.pi / 2 * inside) ** power
    elif power:
        for i in range(count):
            t = abs(work[row, i] - target)
            b = max(1 - t * (t if base > 1 else 1.0) * (t if base > 2 else 1.0), 0.0)
            square = b * b
            value = (b if power & 1 else 1.0) * (square if power & 2 else 1.0)
            work[KERNEL, i] *= value * (square * square if power & 4 else 1.0)


@jit_vector
def _solve(
    work: FloatArray,
    count: int,
    channels: int,
    target: float,
    terms: IntArray,
    floor: float,
    series: FloatArray,
    result: FloatArray,
) -> bool:
    """Fit by Gram-Schmidt, leaving each point's weight in the estimate, over w, in the scratch row.

    Polynomial j is coordinate ``terms[j, 1]`` times polynomial ``terms[j, 0]``, made orthogonal to
    those before. It is left out if that spreads it by less than `floor`. Row j of `series` holds
    its squared norm and its Taylor series at the target, along the first axis, up to the
    derivative wanted.
    Returns false if the signed weights of proxies cancelled too far for the result to be trusted.
    """
    first, top = len(work) - len(terms), series.shape[1] - 1
    total = gross = 0.0
    for i in range(count):
        work[MASS, i] *= work[KERNEL, i]
        total += work[MASS, i]
        gross += abs(work[MASS, i])
        work[first, i] = 1.0
    trusted = total >= _CANCELLED * gross
    if not total > 0:
        result[ESTIMATE] = result[INFLUENCE] = result[VARIANCE] = np.nan
        result[LOG_TOTAL] = -np.inf
        return trusted
    for j in range(len(terms)):
        for k in range(top + 1):
            series[j, k] = 0.0
    series[0, 0], series[0, 1] = total, 1.0
    influence, share = 1 / total, series[0, top] / total
    for i in range(count):
        work[SCRATCH, i] = share
    for j in range(1, len(terms)):
        parent, axis, row = terms[j, 0], COORDINATES + terms[j, 1], first + j
        if series[parent, 0] == 0:
            continue
        norm = 0.0
        for i in range(count):
            work[row, i] = work[axis, i] * work[first + parent, i]
            norm += work[MASS, i] * work[row, i] * work[row, i]
        for k in range(1, top + 1):
            raised = series[parent, k - 1] if k > 1 and axis == COORDINATES else 0.0
            series[j, k] = target * series[parent, k] + raised
        start = norm
        for _ in range(2):  # a second sweep restores what a first one that cancels has lost
            for other in range(j):
                if series[other, 0] > 0:
                    overlap = 0.0
                    for i in range(count):
                        overlap += work[MASS, i] * work[row, i] * work[first + other, i]
                    overlap /= series[other, 0]
                    norm = gross = 0.0
                    for i in range(count):
                        work[row, i] -= overlap * work[first + other, i]
                        term = work[MASS, i] * work[row, i] * work[row, i]
                        norm += term
                        gross += abs(term)
                    for k in range(1, top + 1):
                        series[j, k] -= overlap * series[other, k]
            if norm > _RESWEPT * start:
                break
        trusted &= norm >= _CANCELLED * gross
        if norm > max(floor * floor * series[parent, 0], _LOST * start, _LOST_IN_PROXIES * gross):
            series[j, 0] = norm
            influence += series[j, 1] * series[j, 1] / norm
            share = series[j, top] / norm
            for i in range(count):
                work[SCRATCH, i] += share * work[row, i]
    estimate = variance = 0.0
    for i in range(count):
        weight = work[SCRATCH, i] * work[KERNEL, i]
        work[SCRATCH, i] = weight
        estimate += weight * work[RESPONSE, i]
    if channels > 2:
        for i in range(count):
            variance += work[SCRATCH, i] * work[SCRATCH, i] * work[NOISE, i]
    result[ESTIMATE], result[INFLUENCE] = estimate, influence
    result[VARIANCE], result[LOG_TOTAL] = variance, math.log(total)
    return trusted


@jit
def _copy(
    places: FloatArray,
    values: FloatArray,
    start: int,
    size: int,
    offset: float,
    scale: float,
    work: FloatArray,
    count: int,
) -> int:
    """Append points at u = (place + offset) * scale."""
    at, to, whole = np.uintp(start), np.uintp(count), (size + LANES - 1) & -LANES
    whole = whole if start + whole <= len(places) else size  # the excess is overwritten later
    for i in range(whole):
        work[COORDINATES, to + np.uintp(i)] = (places[at + np.uintp(i)] + offset) * scale
    for c in range(len(values)):
        for i in range(whole):
            work[MASS + c, to + np.uintp(i)] = values[c, at + np.uintp(i)]
    return count + size


@jit
def _gather(
    tree: Tree,
    start: int,
    stop: int,
    origin: float,
    scale: float,
    widest: float,
    work: FloatArray,
    count: int,
) -> int:
    """Append the points from `start` to `stop`, as proxies for runs of radius below `widest`."""
    x, values, places, proxies, radius, bits = tree
    while start < stop:
        run, span, best = start >> bits, 1, 0
        while start & ((span << bits) - 1) == 0 and start + (span << bits) <= stop:
            best = span if radius[2 * run + span - 1] < widest else best
            span *= 2
        if best:
            at, size, offset = (2 * run + best - 1) * ORDER, best << bits, x[start] - origin
        else:
            at, size, offset = start, min((run + 1) << bits, stop) - start, -origin
        source, its_values, number = (places, proxies, ORDER) if best else (x, values, size)
        count = _copy(source, its_values, at, number, offset, scale, work, count)
        start += size
    return count


@jit_vector
def _condense(
    tree: Tree,
    start: int,
    stop: int,
    work: FloatArray,
    places: FloatArray,
    proxies: FloatArray,
    at: int,
) -> None:
    """Write the proxies of a run of points, placed from its first, by way of Chebyshev moments."""
    x, even, odd = tree[0], KERNEL, SCRATCH
    half = (x[stop - 1] - x[start]) / 2
    count = _gather(tree, start, stop, x[start], 1 / max(half, 1e-300), np.inf, work, variable(0))
    count = _pad(work, count, variable(1))
    for i in range(count):
        work[odd, i] = work[COORDINATES, i] - 1
        work[COORDINATES, i] = 2 * work[odd, i]
    sums = COORDINATES + 1
    for degree in range(0, ORDER, 2):
        for c in range(len(proxies)):
            first = second = 0.0
            for i in range(count):
                first += work[MASS + c, i] * work[even, i]
                second += work[MASS + c, i] * work[odd, i]
            work[sums, c * ORDER + degree], work[sums, c * ORDER + degree + 1] = first, second
        for i in range(count):
            work[even, i] = work[COORDINATES, i] * work[odd, i] - work[even, i]
            work[odd, i] = work[COORDINATES, i] * work[even, i] - work[odd, i]
    for k in range(ORDER // 2):  # mirrored nodes share their terms, but for the signs of odd ones
        places[at + k], places[at + ORDER - 1 - k] = half * (1 + NODES[k]), half * (1 - NODES[k])
        for c in range(len(proxies)):
            first = second = 0.0
            for degree in range(0, ORDER, 2):
                first += work[sums, c * ORDER + degree] * TO_SERIES[degree, k]
                second += work[sums, c * ORDER + degree + 1] * TO_SERIES[degree + 1, k]
            proxies[c, at + k], proxies[c, at + ORDER - 1 - k] = first + second, first - second


@jit
def build_tree(tree: Tree, work: FloatArray) -> None:
    """Give proxies to each aligned run of a power of two of leaves.

    A run gets an infinite radius if one half of it is a mere speck, which proxies would blur.
    """
    x, _, places, proxies, radius, bits = tree
    size = 1 << bits
    while size <= len(x):
        for start in range(0, len(x) - size + 1, size):
            node, middle, stop = ((2 * start + size) >> bits) - 1, start + size // 2, start + size
            half = (x[stop - 1] - x[start]) / 2
            lesser = min(x[middle - 1] - x[start], x[stop - 1] - x[middle])
            radius[node] = np.inf
            if size == 1 << bits or lesser >= half / 16:
                _condense(tree, start, stop, work, places, proxies, node * ORDER)
                radius[node] = half
        size *= 2


@jit
def form_teams(
    tree: Tree,
    bounds: IntArray,
    work: FloatArray,
    runs: IntArray,
    places: FloatArray,
    proxies: FloatArray,
) -> None:
    """Condense what the windows of each `TEAM` of targets have in common, left and right of it.

    Team t gets rows 2t and 2t + 1 of `runs`, which stay zero if it has little to share.
    """
    for first in range(0, len(bounds), TEAM):
        last = min(first + TEAM, len(bounds)) - 1
        left, inner_left = bounds[first, START], bounds[first, NEAREST]
        inner_right, right = bounds[last, NEAREST] + 1, bounds[first, STOP]
        for member in range(first, last + 1):
            left, right = max(left, bounds[member, START]), min(right, bounds[member, STOP])
        common, own = inner_left - left + right - inner_right, inner_right - inner_left
        if left < inner_left and inner_right < right and common > 4 * ORDER and own < 8 * TEAM:
            for side in range(2):
                run = 2 * (first // TEAM) + side
                runs[run, 0], runs[run, 1] = (inner_right, right) if side else (left, inner_left)
                _condense(tree, runs[run, 0], runs[run, 1], work, places, proxies, run * ORDER)


@jit
def fit_line(
    tree: Tree,
    teams: tuple[IntArray, FloatArray, FloatArray],
    targets: FloatArray,
    widths: FloatArray,
    bounds: IntArray,
    leave_out: bool,
    base: int,
    power: int,
    terms: IntArray,
    resolution: float,
    series: FloatArray,
    work: FloatArray,
    out: FloatArray,
    weights: FloatArray,
) -> None:
    """Fit at each target from the sorted points in its window; fill `weights` if it has rows.

    A fit uses its team's proxies, if any; one that is not trusted is repeated from the tree's,
    and then from the points themselves.
    """
    x, channels, (runs, places, proxies) = tree[0], len(tree[1]), teams
    smooth = _MEAN_RADIUS if len(terms) == 1 and channels < 3 else _POLYNOMIAL_RADIUS
    for j in range(len(targets)):
        team = 2 * (j // TEAM)
        teamed = team < len(runs) and runs[team, 1] > 0
        start, nearest, stop = bounds[j, START], bounds[j, NEAREST], bounds[j, STOP]
        origin, scale = x[nearest], 1 / widths[j]
        target = (targets[j] - origin) * scale
        # Proxies serve where the kernel is smooth: not across a cusp, and briefly in a steep tail.
        widest = widths[j] * (
            smooth / max(abs(target), 3.0) if base == _NORMAL else _COMPACT_RADIUS
        )
        cusp = resume = min(max(nearest + (target > 0), start), stop)
        if leave_out:
            cusp = nearest + (1 if target > 0 else -1)
            resume = cusp + 1
        elif not (teamed or (base & 1 and power)):
            cusp = resume = start
        count = variable(0)
        for attempt in range(2 if len(weights) else 0 if teamed else 1, 3):
            count, widest = variable(0), widest if attempt < 2 else 0.0
            for part in range(
                4
            ):  # on each side of the target, before the team's run and from it on
                low, high = (resume, stop) if part > 1 else (start, cusp)
                run = team + (part >> 1)
                if attempt == 0 and part & 1:
                    at, offset, low = run * ORDER, x[runs[run, 0]] - origin, runs[run, 1]
                    count = _copy(places, proxies, at, variable(ORDER), offset, scale, work, count)
                elif not part & 1:
                    high = runs[run, 0] if attempt == 0 else low
                count = _gather(tree, low, high, origin, scale, widest, work, count)
            padded = _pad(work, count, variable(1))
            _weigh(work, variable(COORDINATES), padded, target, base, power)
            if _solve(work, padded, channels, target, terms, resolution * scale, series, out[j]):
                break
        if base == _NORMAL and target:
            out[j, LOG_TOTAL] -= power * target * target / 2
            out[j, INFLUENCE] *= math.exp(min(power * target * target / 2, 200.0))
        if len(weights):
            for i in range(count):
                weights[j, start + i] = work[SCRATCH, i]


@jit
def integrate_line(
    tree: Tree,
    targets: FloatArray,
    width: float,
    bounds: IntArray,
    integral: FloatArray,
    work: FloatArray,
    out: FloatArray,
) -> None:
    """Add Σ w cdf(target - x) over each window: the normal cdf, or ½ ± the polynomial given."""
    for j in range(len(targets)):
        start, nearest, stop = bounds[j, START], bounds[j, NEAREST], bounds[j, STOP]
        gap = (targets[j] - tree[0][nearest]) / width
        widest = width * (
            _COMPACT_RADIUS if len(integral) else _POLYNOMIAL_RADIUS / max(abs(gap), 3.0)
        )
        cusp = min(max(nearest + (gap > 0), start), stop)
        count = _gather(tree, start, cusp, targets[j], 1 / width, widest, work, variable(0))
        count = _gather(tree, cusp, stop, targets[j], 1 / width, widest, work, count)
        for i in range(count):
            u, half = work[COORDINATES, i], 0.0
            for coefficient in integral:
                half = half * abs(u) + coefficient
            cdf = 0.5 - math.copysign(half, u) if len(integral) else math.erfc(u * 0.5**0.5) / 2
            out[j] += work[MASS, i] * cdf


@jit
def fit_space(
    x: FloatArray,
    values: FloatArray,
    boxes: FloatArray,
    bounds: IntArray,
    targets: FloatArray,
    widths: FloatArray,
    reaches: FloatArray,
    radial: bool,
    leave_out: bool,
    base: int,
    power: int,
    terms: IntArray,
    resolution: float,
    series: FloatArray,
    work: FloatArray,
    found: IntArray,
    out: FloatArray,
    weights: FloatArray,
) -> None:
    """Fit at each target from the points within reach, found in a k-d tree stored as a heap.

    The kernel is a function of the Euclidean distance if `radial`, and otherwise a product.
    """
    axes, leaves, hole = len(x), len(bounds) - 1, 0.0 if leave_out else -1.0
    for j in range(len(targets)):
        reach, scale, count, node = reaches[j] ** 2, 1 / widths[j], variable(0), 1
        while node:
            distance = 0.0
            for a in range(axes):
                gap = max(boxes[node, 0, a] - targets[j, a], targets[j, a] - boxes[node, 1, a], 0.0)
                distance = distance + gap * gap if radial else max(distance, gap * gap)
            if distance <= reach and node < leaves:
                node *= 2
                continue
            if distance <= reach:
                at, size = bounds[node - leaves], bounds[node - leaves + 1] - bounds[node - leaves]
                for i in range(size):
                    work[KERNEL, i] = 0.0
                for a in range(axes):
                    centre = targets[j, a]
                    for i in range(size):
                        square = (x[a, np.uintp(at + i)] - centre) ** 2
                        so_far = work[KERNEL, i]
                        work[KERNEL, i] = so_far + square if radial else max(so_far, square)
                for i in range(size):
                    found[np.uintp(count)], work[SCRATCH, np.uintp(count)] = at + i, work[KERNEL, i]
                    count += (work[KERNEL, i] <= reach) & (work[KERNEL, i] > hole)
            while node & 1:
                node //= 2
            node += node > 0
        for a in range(axes):
            centre = targets[j, a]
            for i in range(count):
                work[COORDINATES + a, i] = (x[a, np.uintp(found[i])] - centre) * scale
        for c in range(len(values)):
            for i in range(count):
                work[MASS + c, i] = values[c, np.uintp(found[i])]
        closest = reach if base == _NORMAL else 0.0
        for i in range(count if base == _NORMAL else 0):
            closest = work[SCRATCH, i] if work[SCRATCH, i] < closest else closest
        closest = math.sqrt(closest) * scale
        padded = _pad(work, count, axes)
        for i in range(count):
            work[SCRATCH, i] = math.sqrt(work[SCRATCH, i]) * scale - closest
        for row in (
            range(SCRATCH, SCRATCH + 1) if radial else range(COORDINATES, COORDINATES + axes)
        ):
            _weigh(work, row, padded, -closest, base, power)
        _solve(work, padded, len(values), 0.0, terms, resolution * scale, series, out[j])
        out[j, LOG_TOTAL] -= power * closest * closest / 2
        if len(weights):
            for i in range(count):
                weights[j, found[i]] = work[SCRATCH, i]
