"""Copied rows must not pass for independent ones, nor chance ties for copies."""

import numpy as np
import pandas as pd
import pytest
from reference import assert_close

import nonparam
from nonparam.copies import merge_copies
from nonparam.rows import Sample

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


@pytest.mark.parametrize("n", [300, 3000, 30_000])
@pytest.mark.parametrize("levels", [5, 50, 500])
def test_chance_ties_are_not_copies(n, levels):
    rng = np.random.default_rng(n + levels)
    x, noise = rng.integers(0, levels, n).astype(float), rng.normal(size=n)
    for y in [
        *(np.round(slope * x + sd * noise) for slope in (0, 10) for sd in (1, 3, 10, 100)),
        rng.poisson(1 + 30 * x / levels).astype(float),
        np.maximum(noise, 0),
        np.where(rng.random(n) < 0.8, 5 * np.round(3 * noise), np.round(15 * noise)),
    ]:
        assert len(merge_copies(Sample({"x": x}, y))) >= 0.85 * n


def test_copies_are_found_among_many_rows():
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.normal(size=(50_000, 2)).round(4), columns=["x", "y"])
    data = data.sample(frac=1, replace=True, random_state=0)
    merged = merge_copies(Sample({"x": data.x.to_numpy()}, data.y.to_numpy()))
    assert (len(merged), merged.w.sum()) == (len(data.drop_duplicates()), len(data))
