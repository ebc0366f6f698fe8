"""Where the chunks of a Dask array are kept between passes, and joining a cluster."""

import math
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

import numpy as np

from sfumato._sources.source import Result
from sfumato._types import Array

# Dask's workers start to spill at 60% of their memory. This process has other uses for its own.
_SHARE_OF_WORKERS, _SHARE_OF_THIS_MACHINE = 0.5, 0.25
_SENT_CHUNK_BYTES = 32 << 20
_ATTEMPTS = 3
_PATIENCE = 10  # seconds


def current_client() -> Any:
    """The client that computes Dask collections now, or None for a local scheduler."""
    from dask.base import get_scheduler

    return getattr(get_scheduler(), "__self__", None)


def _room(client: Any) -> float:
    if client is None:
        import psutil

        return float(psutil.virtual_memory().available * _SHARE_OF_THIS_MACHINE)
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    # A cluster that scales on demand has no workers yet.
    total = sum(worker["memory_limit"] or math.inf for worker in workers) or math.inf
    return float(total * _SHARE_OF_WORKERS)


class Placement:
    """Arrays with the same known row chunks, kept in memory while this object lives if they fit.

    Otherwise each pass computes them anew, a few chunks at a time.
    """

    def __init__(self, arrays: list[Any], client: Any) -> None:
        import dask

        is_kept = sum(array.nbytes for array in arrays) <= _room(client)
        self.arrays = (dask.persist if is_kept else dask.optimize)(*arrays)
        self.graph = {
            key: task for array in self.arrays for key, task in array.__dask_graph__().items()
        }
        self._filled = [index for index, length in enumerate(arrays[0].chunks[0]) if length]
        self._client = client if is_kept else None
        if self._client is not None:
            from distributed import wait

            wait(self.arrays)

    def groups(self) -> list[list[int]]:
        """The chunks that are not empty, in a group for each task.

        A task costs the scheduler about as much as 100,000 rows cost a worker, so on a cluster
        each thread gets one task, of chunks that its worker holds now.
        """
        if self._client is None:
            return [[index] for index in self._filled]
        keys = {index: (self.arrays[0].name, index, 0) for index in self._filled}
        holders = self._client.who_has([self.graph[key] for key in keys.values()])
        threads, held = self._client.nthreads(), defaultdict(list)
        for index, key in keys.items():
            held[min(holders.get(key, ()), default=None)].append(index)
        groups = []
        for worker, indices in held.items():
            # Chunks that were lost with their worker may come back anywhere, so each goes alone.
            count = min(threads.get(worker, len(indices)), len(indices))
            groups += [indices[first::count] for first in range(count)]
        return groups


def _send(client: Any, rows: Array) -> Any:
    """`rows` as a Dask array, dealt out to the workers one chunk at a time."""
    import dask.array as da

    workers = list(client.nthreads())
    rounds = math.ceil(rows.nbytes / _SENT_CHUNK_BYTES / len(workers))
    chunks = []
    for index, part in enumerate(np.array_split(np.asarray(rows), rounds * len(workers))):
        future = client.scatter(part, workers=[workers[index % len(workers)]], hash=False)
        chunks.append(da.from_delayed(future, part.shape, part.dtype))
    return da.concatenate(chunks)


def run_on_cluster(address: str, rows: Array, job: Callable[[Any], Result]) -> Result:
    """``job(rows as a Dask array)`` on the cluster at `address`, which needs no shared files.

    Workers cannot recompute what was sent to them, so if one dies the job starts again.
    """
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("A cluster needs Dask: pip install 'sfumato[dask]'") from None
    try:
        client = Client(address, timeout=_PATIENCE)
    except OSError:
        raise ValueError(f"No Dask scheduler answers at {address}.") from None
    with client:
        for _ in range(_ATTEMPTS):
            try:
                client.wait_for_workers(1, timeout=_PATIENCE)
            except TimeoutError:
                raise ValueError(f"The Dask scheduler at {address} has no workers.") from None
            try:
                return job(_send(client, rows))
            except CancelledError:
                continue
    raise ValueError(
        f"The cluster at {address} lost its rows {_ATTEMPTS} times: workers are dying."
    )
