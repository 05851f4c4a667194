"""Loops that fit a kernel-weighted polynomial at each target.

For a target they gather the points of its window into the rows of `work`, weigh them, and solve.
The gathered values are w, then optionally w y, then optionally w² var(y).
"""

import math

import numpy as np

from nonparam._numerics.compiler import jit, jit_vector
from nonparam._numerics.proxies import NODES, ORDER
from nonparam.rows import FloatArray, IntArray

# The rows of the output.
ESTIMATE, INFLUENCE, VARIANCE, LOG_TOTAL = range(4)
# The rows of `work`; the coordinates and then the polynomials follow.
KERNEL, SCRATCH, MASS, RESPONSE, NOISE, COORDINATES = range(6)

_NORMAL, _COSINE = 0, 4  # the ends of the list of bases in `nonparam.kernels`
_EXP_SERIES = np.array([1 / math.factorial(k) for k in range(14, -1, -1)])


@jit
def _weigh(work: FloatArray, row: int, count: int, target: float, base: int, power: int) -> None:
    """Multiply the kernel row by the shape at u - target; the Gaussian is scaled to 1 at u = 0."""
    if base == _NORMAL:
        for i in range(count):  # exp as (series)^256, since the library's exp does not vectorise
            z = max(work[row, i] * (2 * target - work[row, i]) * (power / 512), -1.0)
            value = 0.0
            for k in range(len(_EXP_SERIES)):
                value = value * z + _EXP_SERIES[k]
            for _ in range(8):
                value *= value
            work[KERNEL, i] *= value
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
    its squared norm and its Taylor series at the target, up to the derivative wanted.
    Returns false if the signed weights of proxies cancelled too far for the result to be trusted.
    """
    first, top = len(work) - len(terms), series.shape[1] - 1
    total = gross = 0.0
    for i in range(count):
        work[MASS, i] *= work[KERNEL, i]
        total += work[MASS, i]
        gross += abs(work[MASS, i])
        work[first, i] = 1.0
    trusted = total >= 1e-4 * gross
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
            series[j, k] = target * series[parent, k] + (series[parent, k - 1] if k > 1 else 0.0)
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
            if norm > 1e-3 * start:
                break
        trusted &= norm >= 1e-4 * gross
        if norm > max(floor * floor * series[parent, 0], 1e-24 * start, 1e-10 * gross):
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
def _gather(
    x: FloatArray,
    values: FloatArray,
    proxies: FloatArray,
    radius: FloatArray,
    leaf: int,
    start: int,
    stop: int,
    origin: float,
    scale: float,
    widest: float,
    work: FloatArray,
    count: int,
) -> int:
    """Append the points from `start` to `stop`, as proxies for runs of radius below `widest`."""
    while start < stop:
        run, span, best = start // leaf, 1, 0
        if run * leaf == start:
            while run & (span - 1) == 0 and start + span * leaf <= stop:
                if radius[2 * run + span - 1] < widest:
                    best = span
                span *= 2
        to = np.uintp(count)
        if best:
            node, offset = 2 * run + best - 1, (x[start] - origin) * scale
            half = radius[node] * scale
            for k in range(ORDER):
                work[COORDINATES, to + np.uintp(k)] = offset + half * (1 + NODES[k])
            for c in range(len(values)):
                for k in range(ORDER):
                    work[MASS + c, to + np.uintp(k)] = proxies[node, c, k]
            start, count = start + best * leaf, count + ORDER
        else:
            at, size = np.uintp(start), min((run + 1) * leaf, stop) - start
            for i in range(size):
                work[COORDINATES, to + np.uintp(i)] = (x[at + np.uintp(i)] - origin) * scale
            for c in range(len(values)):
                for i in range(size):
                    work[MASS + c, to + np.uintp(i)] = values[c, at + np.uintp(i)]
            start, count = start + size, count + size
    return count


@jit
def fit_line(
    x: FloatArray,
    values: FloatArray,
    proxies: FloatArray,
    radius: FloatArray,
    leaf: int,
    targets: FloatArray,
    widths: FloatArray,
    starts: IntArray,
    nearest: IntArray,
    stops: IntArray,
    hollow: bool,
    base: int,
    power: int,
    terms: IntArray,
    resolution: float,
    series: FloatArray,
    work: FloatArray,
    out: FloatArray,
    weights: FloatArray,
) -> None:
    """Fit at each target from the sorted points in its window; fill `weights` if it has rows."""
    for j in range(len(targets)):
        origin, scale = x[nearest[j]], 1 / widths[j]
        target = (targets[j] - origin) * scale
        # Proxies serve where the kernel is smooth: not across a cusp, and briefly in a steep tail.
        widest = widths[j] * (3 / max(abs(target), 3.0) if base == _NORMAL else 0.25)
        if len(weights):
            widest = 0.0
        cusp = resume = starts[j]
        if hollow:
            cusp = nearest[j] + (1 if target > 0 else -1)
            resume = cusp + 1
        elif base & 1 and power:
            cusp = resume = min(max(nearest[j] + (target > 0), starts[j]), stops[j])
        count = 0
        for _ in range(2):
            count = np.intp(0)
            for start, stop in ((starts[j], cusp), (resume, stops[j])):
                count = _gather(
                    x,
                    values,
                    proxies,
                    radius,
                    leaf,
                    start,
                    stop,
                    origin,
                    scale,
                    widest,
                    work,
                    count,
                )
            for i in range(count):
                work[KERNEL, i] = 1.0
            _weigh(work, np.intp(COORDINATES), count, target, base, power)
            floor = resolution * scale
            if _solve(work, count, len(values), target, terms, floor, series, out[j]):
                break
            widest = 0.0
        if base == _NORMAL:
            out[j, LOG_TOTAL] -= power * target * target / 2
            out[j, INFLUENCE] *= math.exp(min(power * target * target / 2, 200.0))
        if len(weights):
            for i in range(count):
                weights[j, starts[j] + i] = work[SCRATCH, i]


@jit
def integrate_line(
    x: FloatArray,
    values: FloatArray,
    proxies: FloatArray,
    radius: FloatArray,
    leaf: int,
    targets: FloatArray,
    width: float,
    starts: IntArray,
    nearest: IntArray,
    stops: IntArray,
    integral: FloatArray,
    work: FloatArray,
    out: FloatArray,
) -> None:
    """Add Σ w cdf(target - x) over each window: the normal cdf, or ½ ± the polynomial given."""
    for j in range(len(targets)):
        gap = (targets[j] - x[nearest[j]]) / width
        widest = width * (0.25 if len(integral) else 3 / max(abs(gap), 3.0))
        cusp = min(max(nearest[j] + (gap > 0), starts[j]), stops[j])
        count = np.intp(0)
        for start, stop in ((starts[j], cusp), (cusp, stops[j])):
            count = _gather(
                x,
                values,
                proxies,
                radius,
                leaf,
                start,
                stop,
                targets[j],
                1 / width,
                widest,
                work,
                count,
            )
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
    hollow: bool,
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
    axes, leaves, hole = len(x), len(bounds) - 1, 0.0 if hollow else -1.0
    for j in range(len(targets)):
        reach, scale, count, node = reaches[j] ** 2, 1 / widths[j], np.intp(0), 1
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
        for i in range(count):
            work[KERNEL, i] = 1.0
            work[SCRATCH, i] = math.sqrt(work[SCRATCH, i]) * scale - closest
        for row in (
            range(SCRATCH, SCRATCH + 1) if radial else range(COORDINATES, COORDINATES + axes)
        ):
            _weigh(work, row, count, -closest, base, power)
        _solve(work, count, len(values), 0.0, terms, resolution * scale, series, out[j])
        out[j, LOG_TOTAL] -= power * closest * closest / 2
        if len(weights):
            for i in range(count):
                weights[j, found[i]] = work[SCRATCH, i]
