"""Threads, forked and spawned workers, a read-only install, Ctrl-C and progress bars."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from reference import Terminal

import nonparam
from nonparam._numerics import progress

TERMS = ["s(x)", "s(x, all_knots=TRUE, df=9)", "ksmooth(x, h=0.1)", "loess(x)", "s(x) + z"]
AT = {"x": [0.2, 0.6], "z": 0.5}


def simulate(n=140_000):
    """Enough rows for the package's own threads to start."""
    x, z, noise = np.random.default_rng(0).uniform(size=(3, n))
    return {"x": x, "z": z, "y": np.sin(6 * x) + noise}


def predictions(term):
    return nonparam.fit(f"y ~ {term}", simulate()).predict(AT).tolist()


@pytest.fixture(scope="module")
def expected():
    return [predictions(term) for term in TERMS]


def test_threads_that_fit_and_threads_that_share_a_fit(expected):
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_allclose(list(pool.map(predictions, TERMS * 2)), expected * 2, 1e-12)
        for term in TERMS:
            shared, alone = (nonparam.fit(f"y ~ {term}", simulate(3000)) for _ in range(2))
            for band in pool.map(shared.interval, [AT] * 4):
                np.testing.assert_allclose(band, alone.interval(AT), 1e-12)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_worker_processes(method, expected):
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        np.testing.assert_allclose(list(pool.map(predictions, TERMS, timeout=300)), expected, 1e-12)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_fork_while_another_thread_is_within_a_fit(monkeypatch):
    from nonparam.inference.model import FittedModel

    inside, done, sums = threading.Event(), threading.Event(), FittedModel._sums

    def stalled(model, sample):
        if threading.current_thread() is thread:
            inside.set()
            done.wait(60)
        return sums(model, sample)

    def rss():
        return nonparam.fit("y ~ x", simulate()).rss

    monkeypatch.setattr(FittedModel, "_sums", stalled)
    (thread := threading.Thread(target=rss)).start()
    inside.wait(60)
    (child := multiprocessing.get_context("fork").Process(target=rss)).start()
    child.join(20)
    child.kill()
    done.set()
    thread.join()
    assert child.exitcode == 0


def test_with_nowhere_to_write_a_cache():
    # Permissions don't bind root, so refuse the temporary file by which numba tries each folder.
    script = """
import tempfile
def refuse(*args, **options):
    raise PermissionError
tempfile.TemporaryFile = refuse
import nonparam
from nonparam._numerics.kalman import smooth
fit = nonparam.fit("y ~ s(x, df=3)", {"x": range(9), "y": range(9)})
print(round(fit.predict(20)[0], 6), smooth.dispatcher().stats.cache_path)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "20.0 None\n"


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.parametrize("term", ["s(x, all_knots=TRUE)", "loess(x, z)", "locpoly(x)"])
def test_ctrl_c_interrupts_a_long_fit(term):
    script = f"""
import os, signal, threading, numpy as np, nonparam
signal.signal(signal.SIGINT, signal.default_int_handler)
def fit(n):
    x, z, y = np.random.default_rng(0).uniform(size=(3, n))
    nonparam.fit("y ~ {term}", dict(x=x, z=z, y=np.sin(6 * x) + y), criterion="loocv").summary()
fit(300)
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    fit(10**6)
except KeyboardInterrupt:
    print("interrupted")
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=300)
    assert printed == "interrupted\n"


def test_any_long_loop_over_blocks_shows_progress(monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(sys, "stderr", Terminal())
    data = simulate(30_000)
    nonparam.density("~ x", data, kernel="box").pdf(data)
    assert "Working" in sys.stderr.getvalue()


@pytest.mark.parametrize(
    ("wanted", "patience", "shown"), [(True, 0, True), (False, 0, False), (True, 1e9, False)]
)
def test_progress_shows_on_long_work_unless_refused(wanted, patience, shown, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", patience)
    monkeypatch.setattr(sys, "stderr", Terminal())
    fit = nonparam.fit("y ~ s(x)", simulate(500), progress=wanted)
    assert ("Choosing lam" in sys.stderr.getvalue()) == shown
    assert fit.edf == nonparam.fit("y ~ s(x)", simulate(500), progress=False).edf


def test_quiet_silences_every_call(monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(sys, "stderr", Terminal())
    data = simulate(30_000)
    with nonparam.quiet():
        nonparam.density("~ x", data, kernel="box").pdf(data)
        nonparam.anova(nonparam.fit("y ~ s(x) + I(x > 1)", data))
    assert not sys.stderr.getvalue()
