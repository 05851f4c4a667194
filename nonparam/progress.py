"""Progress bars for work that turns out to be long."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

PATIENCE = 2.0  # seconds of silence before a bar appears
_started: ContextVar[float | None] = ContextVar("started", default=None)


@contextmanager
def showing(progress: bool) -> Iterator[None]:
    """Let the loops inside show bars, on a terminal or in a notebook, once they run long."""
    watched = progress and ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty()))
    token = _started.set(time.monotonic() if watched else None)
    try:
        yield
    finally:
        _started.reset(token)


def track(items: Iterable[Item], description: str) -> Iterable[Item]:
    """Pass the items through, with a bar if the enclosing call has run long."""
    started = _started.get()
    return items if started is None else _tracked(items, description, started)


def _tracked(items: Iterable[Item], description: str, started: float) -> Iterator[Item]:
    remaining = iter(items)
    for done, item in enumerate(remaining, 1):
        yield item
        if time.monotonic() - started > PATIENCE:
            from tqdm import tqdm

            total = len(items) if isinstance(items, Sized) else None
            with showing(False):  # one bar at a time
                yield from tqdm(remaining, description, total, leave=False, initial=done)
