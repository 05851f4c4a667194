"""The quick ways along a line, against fits from each target's own window."""

import numpy as np
import pytest

from nonparam._numerics.local import ESTIMATE, INFLUENCE, LOG_TOTAL, VARIANCE
from nonparam.kernel_sums.kernels import GAUSSIAN, TRICUBE
from nonparam.kernel_sums.line import Line, LineSums
from nonparam.kernel_sums.windows import Polynomial, Window


def sums_of(x, rng):
    line, w = Line(x), rng.uniform(0.5, 2, len(x))
    y = np.sin(x) + rng.normal(size=len(x))
    return line.sums(line.merge(w), line.merge(w * y), line.merge(w * w))


@pytest.mark.parametrize(
    ("window", "polynomial", "shape"),
    [
        (Window(TRICUBE, neighbours=75_000), Polynomial(2), "uniform"),
        (Window(TRICUBE, neighbours=75_000), Polynomial(2, 1), "lognormal"),
        (Window(TRICUBE, 0.4), Polynomial(1), "uniform"),
        (Window(GAUSSIAN, neighbours=60_000), Polynomial(1), "uniform"),
    ],
)
def test_patches(window, polynomial, shape, monkeypatch):
    rng, outputs = np.random.default_rng(0), [ESTIMATE, INFLUENCE, VARIANCE]
    sums, counts, fit = sums_of(getattr(rng, shape)(size=10**5), rng), [], LineSums._fit

    def counted(self, targets, *arguments, **options):
        counts.append(len(targets))
        return fit(self, targets, *arguments, **options)

    monkeypatch.setattr(LineSums, "_fit", counted)
    quick = sums.fit(sums.points, window, polynomial, outputs)[:, ::97]
    assert sum(counts) < 0.7 * len(sums.points)
    direct = sums.fit(sums.points[::97].copy(), window, polynomial, outputs)
    np.testing.assert_allclose(quick[0], direct[0], atol=1e-9)
    np.testing.assert_allclose(quick[1:], direct[1:], rtol=1e-8)


@pytest.mark.parametrize("width", [1e-6, 0.002, 0.02])
def test_narrow_means_at_the_points(width):
    rng = np.random.default_rng(1)
    sums, window = sums_of(rng.uniform(0, 10, 1500).round(3), rng), Window(GAUSSIAN, width)
    assert sums._is_narrow(window)
    kernel = np.exp(-((np.subtract.outer(sums.points, sums.points) / width) ** 2) / 2)
    mass, response = sums.values[:2] @ kernel
    found = sums.fit(sums.points, window, Polynomial(), [ESTIMATE, INFLUENCE, LOG_TOTAL])
    np.testing.assert_allclose(found, [response / mass, 1 / mass, np.log(mass)], atol=1e-12)
