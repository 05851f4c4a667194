"""Progress bars for work that turns out to be long."""

import math
import sys
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

PATIENCE = 2.0  # seconds of silence before a bar appears
# When the enclosing call began: None outside any, and infinity if it wants no bars.
_started: ContextVar[float | None] = ContextVar("started", default=None)


@contextmanager
def showing(progress: bool) -> Iterator[None]:
    """Have the loops inside count their patience from now or, without `progress`, stay silent."""
    token = _started.set((_started.get() or time.monotonic()) if progress else math.inf)
    try:
        yield
    finally:
        _started.reset(token)


def quiet() -> AbstractContextManager[None]:
    """Show no progress bars inside a ``with`` block, however long the work takes.

    Examples
    --------
    >>> import nonparam
    >>> with nonparam.quiet():
    ...     summary = nonparam.fit("luminous ~ loess(length)", nonparam.datasets.fish()).summary()
    """
    return showing(False)


def is_watched() -> bool:
    """Tell whether a bar is wanted, and has a terminal or a notebook to show in."""
    visible = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    return visible and _started.get() != math.inf


def patience_left() -> float:
    """Give the seconds from now at which a bar is due."""
    started = _started.get()
    return PATIENCE if started is None else max(started + PATIENCE - time.monotonic(), 0.0)


@contextmanager
def waiting(description: str, seconds: float) -> Iterator[None]:
    """Say what is going on during one step that cannot be counted, if its `seconds` are many."""
    if not is_watched() or seconds < patience_left():
        yield
        return
    from tqdm import tqdm

    with tqdm(desc=description, bar_format="{desc}", leave=False):
        yield


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Pass the items through, with a bar if they take long."""
    if not is_watched():
        return items
    total = len(items) if isinstance(items, Sized) else total
    return _tracked(iter(items), description, total, time.monotonic() + patience_left())


def _tracked(items: Iterator[Item], name: str, total: int | None, due: float) -> Iterator[Item]:
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() > due and done != total:
            from tqdm import tqdm

            with quiet():  # one bar at a time
                yield from tqdm(items, name, total, leave=False, initial=done)
