"""Print a Markdown table of our times beside the fastest peer's.

Usage: python benchmarks/run.py [AREA ...] [--match TEXT] [--n ROWS] [--alone]
"""

import argparse
import os
import platform
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import matplotlib as mpl
from harness import RSCRIPT, run, run_r, sort_time

AREAS = sorted(path.stem for path in Path(__file__).with_name("cases").glob("*.py"))
HEADING = """# Benchmarks

`make bench` writes this page, and [Performance](performance.md#speed) gives the method. This run
had {} cores, Python {}, numpy {}, numba {} and R {}. All data are simulated."""


def versions():
    in_r = run_r('cat(R.version$major, R.version$minor, sep = ".")') if RSCRIPT else "absent"
    return os.cpu_count(), platform.python_version(), version("numpy"), version("numba"), in_r


def milliseconds(seconds):
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def row(case, ours, theirs):
    """Format one case, and say whether it missed its target."""
    timed = {name: time for name, time in theirs.items() if isinstance(time, float)}
    sorts = ours / sort_time(case.n)
    floors = f"{sorts:,.0f}" if sorts >= 10 else f"{sorts:.2g}"
    cells = [case.name, f"{case.n:,}", milliseconds(ours), floors, "", "", "", ""]
    missed = False
    if timed:
        fastest = min(timed, key=timed.get)
        ratio = timed[fastest] / ours
        missed = case.target is not None and ratio < case.target
        target = "" if case.target is None else f"{case.target:g}" + " **missed**" * missed
        cells[4:] = [fastest, milliseconds(timed[fastest]), f"{ratio:,.1f}", target]
    return f"| {' | '.join(cells)} |", missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS, help=f"of {', '.join(AREAS)}")
    parser.add_argument("--match", default="", help="only cases whose name holds this text")
    parser.add_argument("--n", type=float, help="only cases with this many rows")
    parser.add_argument("--alone", action="store_true", help="skip the peers")
    options = parser.parse_args()
    if not RSCRIPT and not options.alone:
        sys.exit("Rscript was not found. Put it on PATH or in RSCRIPT, or pass --alone.")
    mpl.use("Agg")
    if options.areas is AREAS:
        print(HEADING.format(*versions()))
    misses = 0
    for area in options.areas:
        module = import_module(f"cases.{area}")
        print(f"\n## {area.replace('_', ' ').capitalize()}\n\n{module.__doc__.splitlines()[0]}\n")
        print("| Call | n | ms | Sorts | Fastest peer | ms | Times faster | Target |")
        print("|---|--:|--:|--:|---|--:|--:|--:|")
        for case in module.cases():
            if options.match in case.name and options.n in (None, case.n):
                ours, theirs = run(case, peers=not options.alone)
                line, missed = row(case, ours, theirs)
                misses += missed
                print(line, flush=True)
                for name, result in theirs.items():
                    if isinstance(result, str):
                        print(f"{name} failed on {case.name}: {result}", file=sys.stderr)
    print(f"\n{misses} of these targets are missed.")


if __name__ == "__main__":
    main()
