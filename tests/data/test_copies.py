"""Copied rows must not pass for independent ones, nor chance ties for copies."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from reference import assert_close

import nonparam
from nonparam.data.copies import merge_copies
from nonparam.data.rows import Sample

FISH = nonparam.datasets.fish().assign(z=np.random.default_rng(0).normal(size=230))
TIMES = np.random.default_rng(1).integers(1, 5, 230)


@pytest.mark.parametrize(
    ("terms", "criterion"),
    [
        *[("s(length)", criterion) for criterion in ("gcv", "loocv", "aicc", "reml")],
        *[("locpoly(length)", criterion) for criterion in ("loocv", "gcv", "plugin")],
        ("s(length, k=12) + s(z, k=8)", None),
        ("s(length, z, all_knots=TRUE)", "reml"),
    ],
)
def test_copies_are_smoothed_as_weights_are(terms, criterion):
    formula, repeated = f"luminous ~ {terms}", FISH.loc[FISH.index.repeat(TIMES)]
    copied = nonparam.fit(formula, repeated, criterion=criterion)
    weighted = nonparam.fit(formula, FISH, weights=TIMES, criterion=criterion)
    assert_close(copied.predict(FISH), weighted.predict(FISH), 1e-4)
    facts = copied.summary().tables["model"].value
    assert facts["Copied rows, not counted in that"] == TIMES.sum() - 230


@pytest.mark.parametrize("seed", range(5))
def test_a_bootstrap_sample_is_not_interpolated(seed):
    for formula, data in [
        ("luminous ~ s(length) + s(z)", FISH),
        ("luminous ~ knn(length)", FISH),
        ("wage ~ s(age)", nonparam.datasets.wages()),
    ]:
        resampled = data.sample(frac=1, replace=True, random_state=seed)
        assert nonparam.fit(formula, resampled).edf < 30


def coarse_responses(x, rng):
    noise, wave = rng.normal(size=len(x)), 5 * np.sin(8 * x / x.max())
    counts = rng.poisson(np.exp(4 * x / x.max()))
    for mean, sd in product((0, wave, x, 10 * x), (0.5, 1, 3, 10, 100)):
        y = mean + sd * noise
        yield np.round(y)
        yield np.round(y) + 0.5 * (np.arange(len(x)) == 0)
        yield np.maximum(y, np.median(y))
        if sd > 1:
            yield np.where(rng.random(len(x)) < 0.8, 5 * np.round(y / 5), np.round(y))
    yield from (counts.astype(float), np.log1p(counts), np.sqrt(counts), 1.0 * (noise > wave))


@pytest.mark.parametrize("n", [60, 300, 3000, 30_000])
@pytest.mark.parametrize("levels", [5, 50, 500])
def test_chance_ties_are_not_copies(n, levels):
    rng = np.random.default_rng(n + levels)
    x, g = rng.integers(0, levels, n).astype(float), rng.integers(0, 3, n).astype(float)
    for y in coarse_responses(x, rng):
        for sample in (Sample({"x": x}, y), Sample({"x": x, "g": g}, y + 10 * g)):
            assert merge_copies(sample) is sample


@pytest.mark.parametrize(("n", "digits"), [(60, 4), *product((300, 3000, 50_000), (4, 1, 0))])
def test_copies_are_found_however_the_response_is_rounded(n, digits):
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"x": rng.normal(size=n), "y": rng.normal(size=n).round(digits)})
    data = data.sample(frac=1, replace=True, random_state=0)
    merged = merge_copies(Sample({"x": data.x.to_numpy()}, data.y.to_numpy()))
    assert (len(merged), merged.w.sum()) == (len(data.drop_duplicates()), len(data))
