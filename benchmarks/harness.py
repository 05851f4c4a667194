"""Times nonparam beside its peers, live R among them, in one run.

Each module in ``cases/`` has a generator ``cases()`` of `Case`. Building a case must be cheap:
its data are made by `Case.data` only when it runs.
"""

import os
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

os.environ["NONPARAM_COMPILE"] = "always"  # resources.py times the first call
BUDGET = 0.3  # seconds of repeats for one timing
RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")


@dataclass(frozen=True)
class Case:
    """One job, done by us and by peers, on the frame that `data` returns.

    A Python contender is a function of that frame. A peer given as text is R code, which sees the
    frame as ``d`` and each column by its name. `target` is how many times faster than the fastest
    peer we must be; None only reports. With `setup`, `ours` is instead a function of what `setup`
    makes from the frame, and `r_setup` is R code: neither is timed.
    """

    name: str
    n: int
    data: Callable[[int], pd.DataFrame]
    ours: Callable
    peers: Mapping[str, Callable | str] = field(default_factory=dict)
    target: float | None = None
    setup: Callable | None = None
    r_setup: str = ""


SHAPES = ("uniform", "lognormal", "ties", "gaps", "sorted")


def curve_data(n, shape="uniform"):
    """Simulate a frame with x (on 0 to 10 unless lognormal), a noisy curve y and weights w."""
    rng = np.random.default_rng(n)
    x = rng.uniform(0, 10, n)
    x = {
        "uniform": lambda: x,
        "lognormal": lambda: rng.lognormal(size=n),
        "ties": lambda: x.round(1),
        "gaps": lambda: np.where(x % 4 < 2, x, x % 1),
        "sorted": lambda: np.sort(x),
    }[shape]()
    y = np.sin(x) + 0.3 * rng.standard_normal(n)
    return pd.DataFrame({"x": x, "y": y, "w": rng.uniform(0.5, 2, n)})


def surface_data(n):
    """Add two idle predictors, z and u, to `curve_data`."""
    z, u = np.random.default_rng(0).uniform(0, 10, (2, n))
    return curve_data(n).assign(z=z, u=u)


def arrays(frame):
    """Take the columns out of the frame untimed, as they are for R."""
    columns = {name: frame[name].to_numpy(copy=True) for name in ("x", "y")}
    return SimpleNamespace(**columns, m=frame[["x", "y"]].to_numpy())


def time_python(function, argument):
    """Give the best time in seconds. A first call, which may compile, counts only if it is long."""
    times, spent = [], 0.0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        while len(times) < 2 or spent < BUDGET:
            start = time.perf_counter()
            function(argument)
            times.append(time.perf_counter() - start)
            spent += times[-1] * (len(times) > 1)
            if times[-1] > 10:
                break
    return min(times)


@cache
def sort_time(n):
    """Give the floor: the time of one sort of n numbers, in seconds."""
    return time_python(np.sort, np.random.default_rng(0).random(n))


def run_r(code, frame=None):
    """Run R code, which sees `frame` as ``d`` and its columns by name, and return its output."""
    with tempfile.TemporaryDirectory() as folder:
        lines = ["options(warn = -1)", "d <- list()"]
        for i, name in enumerate([] if frame is None else frame):
            column = frame[name]
            if pd.api.types.is_numeric_dtype(column):
                column.to_numpy(float).tofile(Path(folder, str(i)))
                lines.append(f'd[["{name}"]] <- readBin("{i}", "double", {len(frame)})')
            else:
                Path(folder, str(i)).write_text("\n".join(column.astype(str)) + "\n", "utf-8")
                lines.append(f'd[["{name}"]] <- readLines("{i}")')
        lines += ["d <- as.data.frame(d)", "invisible(list2env(d, globalenv()))", code]
        Path(folder, "job.R").write_text("\n".join(lines), "utf-8")
        done = subprocess.run([RSCRIPT, "job.R"], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    return done.stdout


def time_r(code, frame, setup=""):
    """Give the best time of R code in seconds, by the same rule as `time_python`."""
    script = f"""
    suppressMessages({{ library(splines); library(KernSmooth); {setup} }})
    job <- function() {{ {code} }}
    times <- c()
    while (length(times) < 2 || sum(times[-1]) < {BUDGET}) {{
      start <- Sys.time()
      job()
      times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
      if (tail(times, 1) > 3) break
    }}
    cat("\\n", min(times))
    """
    return float(run_r(script, frame).split()[-1])


def run(case, peers=True):
    """Time a case. Returns our time and each peer's, or its error as text."""
    frame = case.data(case.n)
    ours = time_python(case.ours, case.setup(frame) if case.setup else frame)
    theirs = {}
    for name, peer in case.peers.items() if peers else ():
        try:
            is_r = isinstance(peer, str)
            theirs[name] = time_r(peer, frame, case.r_setup) if is_r else time_python(peer, frame)
        except Exception as error:  # a peer that fails is reported, and the run goes on
            theirs[name] = f"{type(error).__name__}: {str(error).strip()[:100]}"
    return ours, theirs
