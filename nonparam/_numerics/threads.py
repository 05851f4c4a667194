"""Run compiled loops over blocks of rows, on threads when there are several blocks."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise
from threading import Lock
from typing import Any, TypeVar

from nonparam._numerics.compiler import IN_POOL, THREADS
from nonparam._numerics.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK_ROWS = 2**17  # a megabyte a column, and about a millisecond of work
# Set inside a task of a scheduler that already keeps every core busy.
ALONE = ContextVar("alone", default=False)
_limiting = Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS from starting threads, which are many times slower than one if the cores are busy.

    The limit is the whole process's, so of concurrent callers the first alone sets and lifts it.
    """
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _limiting.release()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def map_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply `work` to each item, on up to ``NUMBA_NUM_THREADS`` threads.

    The pool lives for one call, which keeps forks and concurrent callers safe. Ctrl-C takes
    effect when the items under way end, so each should be brief.
    """
    threads = min(len(items), THREADS)
    if threads <= 1 or ALONE.get():
        return [work(item) for item in track(items, "Working")]
    pool, context = ThreadPoolExecutor(threads), copy_context()
    context.run(IN_POOL.set, True)
    try:
        with one_blas_thread():
            futures = [pool.submit(context.copy().run, work, item) for item in items]
            return [future.result() for future in track(futures, "Working")]
    finally:
        pool.shutdown(cancel_futures=True)


def map_blocks(work: Callable[[slice], Result], n: int, size: int = BLOCK_ROWS) -> list[Result]:
    """Apply `work` to near-equal slices of ``range(n)``, none longer than `size`.

    The slices don't depend on the number of threads, so neither does a sum over them.
    """
    if n <= size:
        return [work(slice(0, n))]
    return map_threads(work, even_slices(slice(0, n), -(-n // size)))


def even_slices(whole: slice, count: int) -> list[slice]:
    """Cut a slice into `count` of near-equal length."""
    edges = [whole.start + (whole.stop - whole.start) * i // count for i in range(count + 1)]
    return [slice(*ends) for ends in pairwise(edges)]
