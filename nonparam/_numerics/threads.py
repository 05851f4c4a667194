"""Run compiled loops over blocks of rows, on threads when there are several blocks."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

import numba

from nonparam.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK_ROWS = 2**17
# Set inside a task of a scheduler that already keeps every core busy.
ALONE = ContextVar("alone", default=False)


def map_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply `work` to each item, on up to ``NUMBA_NUM_THREADS`` threads.

    The pool lives for one call, which keeps forks and concurrent callers safe. Ctrl-C takes
    effect when the items under way end, so each should be brief.
    """
    threads = min(len(items), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    if threads <= 1 or ALONE.get():
        return [work(item) for item in track(items, "Working")]
    pool = ThreadPoolExecutor(threads)
    try:
        futures = [pool.submit(work, item) for item in items]
        return [future.result() for future in track(futures, "Working")]
    finally:
        pool.shutdown(cancel_futures=True)


def map_blocks(work: Callable[[slice], Result], n: int, size: int = BLOCK_ROWS) -> list[Result]:
    """Apply `work` to near-equal slices of ``range(n)``, none longer than `size`.

    The slices don't depend on the number of threads, so neither does a sum over them.
    """
    if n <= size:
        return [work(slice(0, n))]
    count = -(-n // size)
    return map_threads(work, [slice(n * i // count, n * (i + 1) // count) for i in range(count)])
