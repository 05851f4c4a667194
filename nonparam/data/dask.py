"""Run a function on each partition of a Dask frame."""

import pickle
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import pandas as pd

from nonparam._numerics.progress import is_watched, patience_left, quiet, track
from nonparam._numerics.threads import ALONE

SHIPPING = ContextVar("shipping", default=False)


class Shipped:
    """A function on its way to the workers, pickled without the Dask frames that it refers to.

    A solution holds its rows, and workers must not be sent the whole task graph with each task.
    """

    def __init__(self, function: Callable[[pd.DataFrame], Any]) -> None:
        import cloudpickle

        self._payload = _with(SHIPPING, cloudpickle.dumps, function)

    def __call__(self, part: pd.DataFrame) -> Any:
        with quiet():
            return _with(ALONE, pickle.loads(self._payload), part)


def _with(flag: ContextVar[bool], function: Callable[[Any], Any], argument: Any) -> Any:
    token = flag.set(True)
    try:
        return function(argument)
    finally:
        flag.reset(token)


def map_partitions(frame: Any, function: Callable[[pd.DataFrame], Any]) -> Any:
    """Give a lazy series or frame, with a row for each of those in `frame`."""
    return frame.map_partitions(Shipped(function), meta=function(frame._meta))


def each_partition(frame: Any, function: Callable[[pd.DataFrame], Any]) -> list[Any]:
    """Give a task for each partition."""
    import dask

    shared = dask.delayed(Shipped(function))  # one key, so that it is sent once
    return [dask.delayed(Shipped.__call__)(shared, part) for part in frame.to_delayed()]


def compute(tasks: list[Any], steps: list[Any]) -> list[Any]:
    """Run tasks, with a bar if they take long. On a cluster it counts the `steps` to them."""
    import dask

    if not is_watched():
        return list(dask.compute(*tasks))
    if dask.config.get("scheduler", None) != "dask.distributed":
        from tqdm.dask import TqdmCallback

        with TqdmCallback(desc="Reading", leave=False, delay=patience_left()):
            return list(dask.compute(*tasks))
    from distributed import as_completed, get_client

    # Waiting for the steps themselves would keep all their results in memory.
    client, markers = get_client(), [dask.delayed(len)(step) for step in steps]
    futures = client.compute([*markers, *tasks])
    for _ in track(as_completed(futures[: len(steps)]), "Reading", len(steps)):
        pass
    return list(client.gather(futures[len(steps) :]))
