"""Start-up time, peak memory and growth with n, each measured in a new process. For Linux."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

START = """
import nonparam
for term in ("s(length, df=5)", "ksmooth(length, h=0.5)"):
    print(nonparam.fit(f"luminous ~ {term}", nonparam.datasets.fish()).summary())
"""
MEASURE = """
import re, sys, numpy as np, nonparam
from harness import curve_data, time_python

def megabytes(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024

def data(n):
    rng = np.random.default_rng(0)
    return curve_data(n).assign(**{f"z{j}": rng.uniform(size=n) for j in range(COLUMNS)})

def job(d):
    JOB

small = time_python(job, data(10**5))
large = data(10**6)
open("/proc/self/clear_refs", "w").write("5")
before = megabytes("VmRSS")
job(large)
print(megabytes("VmHWM") - before, small, time_python(job, large))
"""
TEN_TERMS = " + ".join(["s(x)", *(f"s(z{j})" for j in range(9))])
SMOOTHERS = ["s(x)", "s(x, all_knots=True)", "ksmooth(x, h=0.5)", "locpoly(x, h=0.2)"]
SMOOTHERS += ["loess(x, span=0.3)", "knn(x, k=100)"]
JOBS = {
    **{term: (f"nonparam.fit('y ~ {term}', d).fitted", 0, 250) for term in SMOOTHERS},
    **{
        f"{term}, summary and band": (
            f"fit = nonparam.fit('y ~ {term}', d); fit.summary(); fit.interval()", 0, None,
        )
        for term in SMOOTHERS
    },
    "ten smooth terms": (f"nonparam.fit('y ~ {TEN_TERMS}', d).fitted", 9, 1000),
    "density, pdf at all rows": ("nonparam.density('~ x', d).pdf(d)", 0, None),
    "the same, two variables": ("nonparam.density('~ x + y', d).pdf(d)", 0, None),
}  # fmt: skip


def python(script, **variables):
    command, here = [sys.executable, "-c", script], Path(__file__).parent
    return subprocess.check_output(command, text=True, cwd=here, env=os.environ | variables)


def against(value, limit, digits=0):
    target = f" (target {limit:g}{', **missed**' * (value > limit)})" if limit else ""
    return f"{value:.{digits}f}{target}"


def main():
    print("\n### A new process: two fits and their summaries\n\n| Run | Seconds |\n|---|--:|")
    with tempfile.TemporaryDirectory() as cache:
        for name, limit in (("the first, which compiles", 10), ("later ones", 2)):
            start = time.perf_counter()
            python(START, NUMBA_CACHE_DIR=cache)
            print(f"| {name} | {against(time.perf_counter() - start, limit, 2)} |")
    print(
        "\n### A million rows\n\n| Job | Seconds | Times its time at 10⁵ | Peak MB above the data |"
    )
    print("|---|--:|--:|--:|")
    for name, (job, columns, limit) in JOBS.items():
        script = MEASURE.replace("JOB", job).replace("COLUMNS", str(columns))
        memory, small, large = map(float, python(script).split())
        growth = against(large / small, 15, 1)
        print(f"| {name} | {large:.3f} | {growth} | {against(memory, limit)} |", flush=True)


if __name__ == "__main__":
    main()
