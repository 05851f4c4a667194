"""Fit 10⁸ simulated rows of Parquet on a local Dask cluster, beside reading and summing them.

Usage: python benchmarks/partitioned.py [--rows 1e8]. It needs 2 GB of temporary disk space.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.distributed import Client, LocalCluster

import nonparam

PARTITION_ROWS = 2_000_000


def write(folder, rows):
    for number in range(int(rows) // PARTITION_ROWS):
        rng = np.random.default_rng(number)
        x = rng.uniform(0, 10, PARTITION_ROWS)
        part = pd.DataFrame({"x": x, "y": np.sin(x) + 0.3 * rng.standard_normal(len(x))})
        part.to_parquet(Path(folder, f"{number}.parquet"))


def seconds(job):
    times = []
    for _ in range(3):
        time.sleep(1)  # until the scheduler has forgotten the last result, it would reuse it
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=float, default=1e8)
    rows = parser.parse_args().rows
    cluster = LocalCluster(threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with tempfile.TemporaryDirectory() as folder, cluster, Client(cluster) as client:
        write(folder, rows)
        data = dd.read_parquet(folder)
        floor = seconds(lambda: dask.compute(data.sum()))
        print(f"\n## {rows:,.0f} rows of Parquet, {len(cluster.workers)} workers\n")
        print("| Job | Seconds | Times the read (target 3) | Peak MB a worker (target 1000) |")
        print(f"|---|--:|--:|--:|\n| read and sum | {floor:.1f} | 1 | |")
        for formula in ("y ~ s(x)", "y ~ ksmooth(x, h=0.5)"):
            taken = seconds(lambda formula=formula: nonparam.fit(formula, data).predict(5))
            peaks = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
            print(f"| {formula} | {taken:.1f} | {taken / floor:.1f} | {max(peaks.values()):.0f} |")


if __name__ == "__main__":
    main()
