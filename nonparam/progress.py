"""Progress bars for work that turns out to be long."""

import math
import sys
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

PATIENCE = 2.0  # seconds of silence before a bar appears
# When the enclosing call began: None outside any, and infinity if it wants no bars.
_started: ContextVar[float | None] = ContextVar("started", default=None)


@contextmanager
def showing(progress: bool) -> Iterator[None]:
    """Have the loops inside count their patience from now or, without `progress`, stay silent."""
    token = _started.set(time.monotonic() if progress else math.inf)
    try:
        yield
    finally:
        _started.reset(token)


def track(items: Iterable[Item], description: str) -> Iterable[Item]:
    """Pass the items through, with a bar on a terminal or in a notebook if they take long."""
    if "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty()):
        return _tracked(items, description, _started.get() or time.monotonic())
    return items


def _tracked(items: Iterable[Item], description: str, started: float) -> Iterator[Item]:
    remaining, total = iter(items), len(items) if isinstance(items, Sized) else None
    for done, item in enumerate(remaining, 1):
        yield item
        if time.monotonic() - started > PATIENCE and done != total:
            from tqdm import tqdm

            with showing(False):  # one bar at a time
                yield from tqdm(remaining, description, total, leave=False, initial=done)
