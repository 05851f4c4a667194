"""A loop that sums Chebyshev polynomials over each target's window, under its kernel."""

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.compiler import jit, jit_vector
from nonparam._numerics.local import (
    _COMPACT_RADIUS,
    _NORMAL,
    _POLYNOMIAL_RADIUS,
    COORDINATES,
    KERNEL,
    MASS,
    RESPONSE,
    SCRATCH,
    TEAM,
    Tree,
    _copy,
    _gather,
    _pad,
    _weigh,
)
from nonparam._numerics.proxies import ORDER
from nonparam._numerics.windows import NEAREST, START, STOP, variable

ALLOCATES = False


@jit_vector
def _sum_polynomials(
    work: FloatArray, count: int, centre: float, scale: float, moments: FloatArray, j: int
) -> None:
    """Run the recurrence on K Tₖ, four degrees a pass, for (coordinate − centre) × scale."""
    for i in range(count):
        v = (work[COORDINATES, i] - centre) * scale
        v = min(max(v, -1.0), 1.0)  # the weightless points may lie outside
        work[COORDINATES, i], work[SCRATCH, i] = 2 * v, v * work[KERNEL, i]
    for k in range(0, moments.shape[2], 4):
        m0 = m1 = m2 = m3 = r0 = r1 = r2 = r3 = 0.0
        for i in range(count):
            twice, t0, t1 = work[COORDINATES, i], work[KERNEL, i], work[SCRATCH, i]
            t2 = twice * t1 - t0
            t3 = twice * t2 - t1
            t4 = twice * t3 - t2
            work[KERNEL, i], work[SCRATCH, i] = t4, twice * t4 - t3
            mass, response = work[MASS, i], work[RESPONSE, i]
            m0, m1, m2, m3 = m0 + mass * t0, m1 + mass * t1, m2 + mass * t2, m3 + mass * t3
            r0, r1 = r0 + response * t0, r1 + response * t1
            r2, r3 = r2 + response * t2, r3 + response * t3
        moments[0, j, k], moments[0, j, k + 1] = m0, m1
        moments[0, j, k + 2], moments[0, j, k + 3] = m2, m3
        if len(moments) > 1:
            moments[1, j, k], moments[1, j, k + 1] = r0, r1
            moments[1, j, k + 2], moments[1, j, k + 3] = r2, r3


@jit
def window_moments(
    tree: Tree,
    teams: tuple[IntArray, FloatArray, FloatArray],
    targets: FloatArray,
    widths: FloatArray,
    bounds: IntArray,
    base: int,
    power: int,
    work: FloatArray,
    moments: FloatArray,
) -> None:
    """Write Σ K v Tₖ for one or two values v, with the window's first and last points at ∓1.

    The windows are gathered as by `local.fit_line`, and a Gaussian is 1 at the nearest point.
    """
    x, (runs, places, proxies) = tree[0], teams
    for j in range(len(targets)):
        start, nearest, stop = bounds[j, START], bounds[j, NEAREST], bounds[j, STOP]
        origin, scale, team = x[nearest], 1 / widths[j], 2 * (j // TEAM)
        if stop - start < 2:
            continue
        target = (targets[j] - origin) * scale
        radius = _POLYNOMIAL_RADIUS / max(abs(target), 3.0) if base == _NORMAL else _COMPACT_RADIUS
        cusp, count = min(max(nearest + (target > 0), start), stop), variable(0)
        teamed = team < len(runs) and runs[team, 1] > 0
        for part in range(4):  # on each side of the target, before the team's run and from it on
            low, high = (cusp, stop) if part > 1 else (start, cusp)
            run = team + (part >> 1)
            if teamed and part & 1:
                at, offset, low = run * ORDER, x[runs[run, 0]] - origin, runs[run, 1]
                count = _copy(places, proxies, at, variable(ORDER), offset, scale, work, count)
            elif not part & 1:
                high = runs[run, 0] if teamed else low
            count = _gather(tree, low, high, origin, scale, radius * widths[j], work, count)
        count = _pad(work, count, variable(1))
        _weigh(work, variable(COORDINATES), count, target, base, power)
        half = (x[stop - 1] - x[start]) / 2 * scale
        _sum_polynomials(work, count, (x[start] - origin) * scale + half, 1 / half, moments, j)
