"""Fits on a real cluster of worker processes, against the same fits in memory."""

import os
import pickle
import sys
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask import delayed
from dask.distributed import Client, LocalCluster
from reference import Terminal, assert_close

import nonparam
from nonparam import NonparamError
from nonparam._numerics import progress

KNOTS = np.linspace(1, 9, 12)


def simulate(n):
    rng = np.random.default_rng(n)
    x, z = rng.uniform(0, 10, n), rng.normal(size=n)
    g = np.where(np.arange(n) > 0.9 * n, "late", rng.choice(["a", "b"], n))
    mean = np.sin(x) + 0.3 * z + (g == "b")
    data = pd.DataFrame({"x": x, "z": z, "g": g, "w": rng.uniform(0.5, 2, n)})
    data["y"], data["count"] = mean + 0.3 * rng.normal(size=n), rng.poisson(np.exp(mean))
    data["on"], data["size"] = data.y > 0.5, rng.gamma(5, np.exp(mean) / 5)
    data.loc[::97, "x"] = np.nan
    data.loc[100:199, "y"] = np.nan
    data.loc[7, "w"] = 0
    return data


def partition(data, edges):
    parts = [delayed(data[a:b]) for a, b in zip(edges, [*edges[1:], None], strict=True)]
    return dd.from_delayed(parts, meta=data[:0])


# With an empty partition, one of a single row and one with only missing responses.
SMALL, LARGE, EDGES = simulate(1500), simulate(150_000), [0, 1, 100, 200, 200, 900]


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.filterwarnings("ignore:.*no fitted interval")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ s(x)", {}),
        ("y ~ s(x, df=7)", {"weights": "w", "subset": "z > -1"}),
        ("y ~ ksmooth(x, h=0.5)", {"weights": "w"}),
        ("y ~ ns(x, 5) * g + poly(z, 2) + offset(w)", {}),
        ("y ~ cut(x, c(2, 5, 8)) + factor(round(z) > 0):x", {}),
        ("y ~ s(x) + s(z) + g", {}),
        ("count ~ s(x) + g", {"family": "poisson"}),
        ("on ~ s(x, k=8) + z", {"family": "binomial"}),
        ("size ~ ns(x, 4)", {"family": "gamma"}),
        ("y ~ s(x) + g + (1 | round(4 * z))", {}),
    ],
)
def test_fits_equal_those_in_memory(formula, options):
    frame = partition(SMALL, EDGES)
    spread, local = (nonparam.fit(formula, data, **options) for data in (frame, SMALL))
    assert (spread.nobs, spread.dropped) == (local.nobs, local.dropped)
    for name in ("edf", "sigma", "gcv", "loocv", "aic", "r_squared"):
        assert getattr(spread, name) == pytest.approx(getattr(local, name), rel=1e-8), name
    for name in ("fitted", "residuals", "leverage"):
        assert isinstance(getattr(spread, name), dd.Series)
        assert_close(getattr(spread, name).compute(), getattr(local, name), 1e-8)
    assert_close(spread.predict(frame).compute(), local.predict(SMALL), 1e-8)
    assert_close(spread.interval(SMALL[:50]), local.interval(SMALL[:50]), 1e-8)
    assert str(spread.summary()) == str(local.summary())
    assert np.ravel(spread.plot())[0].lines


@pytest.mark.parametrize("edges", [EDGES, list(range(0, 150_000, 15_000))])
@pytest.mark.parametrize(
    "term", ["s(x, knots=KNOTS)", "ksmooth(x, h=0.2)", "s(x, knots=KNOTS) + g + poly(z, 3)"]
)
def test_more_rows_than_the_subsample_holds(term, edges):
    frame = partition(LARGE, edges)
    criterion = None if "h=" in term else "reml"
    spread, local = (nonparam.fit(f"y ~ {term}", d, criterion=criterion) for d in (frame, LARGE))
    # The default rule looks at cells, which the selection of rows places.
    assert_close(
        *(nonparam.fit(f"y ~ {term}", d).predict(LARGE[:999]) for d in (frame, LARGE)), 1e-4
    )
    assert len(spread._model.frame.rows.subsample) < 101_000
    assert_close(spread.predict(LARGE[:999]), local.predict(LARGE[:999]), 1e-8)
    assert_close(spread.params, local.params, 1e-8)
    assert_close(spread.interval(frame).compute().se, local.interval(LARGE).se, 0.05)


@pytest.mark.parametrize("formula", ["~ x", "~ x + z"])
@pytest.mark.parametrize("data", [SMALL, LARGE], ids=["small", "large"])
def test_densities_equal_those_in_memory(formula, data):
    spread, local = (
        nonparam.density(formula, d, weights="w") for d in (partition(data, EDGES), data)
    )
    assert_close(spread.bandwidth, local.bandwidth, 1e-8)
    assert_close(spread.pdf(data[:200]), local.pdf(data[:200]), 1e-8)
    assert "Rows used" in str(spread.summary())
    assert spread.plot().get_xlabel() == "x"
    assert_close(pickle.loads(pickle.dumps(spread)).pdf(data[:9]), local.pdf(data[:9]), 1e-8)


def test_parquet_with_categories_that_partitions_lack(tmp_path):
    for number, start in enumerate(range(0, 1500, 500)):
        SMALL[start : start + 500].astype({"g": "category"}).to_parquet(
            tmp_path / f"{number}.parquet"
        )
    fit = nonparam.fit("y ~ ns(x, 4) + g", dd.read_parquet(tmp_path))
    pd.testing.assert_series_equal(fit.params, nonparam.fit("y ~ ns(x, 4) + g", SMALL).params)
    assert_close(pickle.loads(pickle.dumps(fit)).predict(SMALL), fit.predict(SMALL), 0)


@pytest.mark.parametrize(
    ("term", "options", "message"),
    [
        ("loess(x)", {}, r"needs all the rows.* s\(x\)"),
        ("knn(x, k=5)", {}, "needs all the rows"),
        ("s(x, all_knots=TRUE)", {}, "needs all the rows"),
        ("s(x)", {"criterion": "loocv"}, "needs all the rows"),
        ("scale(x)", {}, "needs a whole column"),
        ("bs(x, knots=quantile(x, 0.5))", {}, "needs a whole column"),
        ("s(x)", {"weights": np.ones(1500)}, "must name a column"),
        ("s(q)", {}, "no column 'q'"),
        ("log(x - 5)", {}, "undefined"),
    ],
)
def test_refusals(term, options, message):
    with pytest.raises(NonparamError, match=message):
        nonparam.fit(f"y ~ {term}", partition(SMALL, EDGES), **options)


def test_a_fit_survives_the_loss_of_a_worker(client, tmp_path):
    folder = str(tmp_path)

    def die_on_the_second_pass(part):
        if len(part) and part.index[0] == 900:
            passes = len(list(Path(folder).iterdir()))
            Path(folder, str(passes)).touch()
            if passes == 1:
                os._exit(1)
        return part

    frame = partition(SMALL, EDGES).map_partitions(die_on_the_second_pass, meta=SMALL[:0])
    fit = nonparam.fit("y ~ s(x)", frame)
    assert len(list(tmp_path.iterdir())) == 3
    assert_close(fit.predict(SMALL), nonparam.fit("y ~ s(x)", SMALL).predict(SMALL), 1e-8)
    client.wait_for_workers(2)


def test_a_simultaneous_band_does_not_depend_on_the_partitions():
    data = SMALL.dropna().sort_values("x").query("w > 0")
    fit = nonparam.fit("y ~ s(x) + g", data)
    band = fit.interval(dd.from_pandas(data, 9, sort=False), kind="simultaneous").compute()
    assert_close(band, fit.interval(kind="simultaneous"), 1e-8)


def test_categories_that_differ_between_partitions_are_sorted():
    data = SMALL.assign(r=np.where(SMALL.on | (SMALL.index < 400), "yes", "no"))
    frames = dd.from_pandas(data, 4).astype({"r": "category"}), data
    spread, local = (nonparam.fit("r ~ z", frame, family="binomial") for frame in frames)
    assert_close(spread.params, local.params, 1e-8)


def test_columns_of_objects():
    data = SMALL.astype({"g": object, "on": object, "z": object})
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_pandas(data, 3)
        spread, local = (nonparam.fit("y ~ I(g == 'a') + z", d, subset="on") for d in (frame, data))
        assert_close(spread.predict(frame).compute(), local.predict(data), 1e-8)


def test_rare_values_and_levels_reach_the_subsample():
    data = LARGE.dropna().assign(dose=0.0, g="common")
    rare = data.index[5000::20_000]
    data.loc[rare, "dose"], data.loc[rare, "g"] = np.arange(1.0, len(rare) + 1), "rare"
    for formula in ("y ~ poly(dose, 7)", "y ~ s(x, by=g, k=7)"):
        spread, local = (nonparam.fit(formula, d) for d in (dd.from_pandas(data, 3), data))
        assert_close(spread.predict(data.loc[rare]), local.predict(data.loc[rare]), 1e-4)


@pytest.mark.parametrize("scheduler", ["dask.distributed", "threads"])
@pytest.mark.parametrize("wanted", [True, False])
def test_passes_show_progress(scheduler, wanted, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(sys, "stderr", Terminal())
    with dask.config.set(scheduler=scheduler):
        fit = nonparam.fit("y ~ s(x)", partition(SMALL, EDGES), progress=wanted)
    assert ("Reading" in sys.stderr.getvalue()) == wanted
    assert fit.edf == pytest.approx(nonparam.fit("y ~ s(x)", SMALL).edf, rel=1e-8)
