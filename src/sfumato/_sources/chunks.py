"""Where the chunks of Dask arrays are kept between passes, and how a job reaches them."""

import asyncio
import math
import pickle
import uuid
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import cloudpickle
import psutil
from dask.base import get_scheduler, optimize
from dask.core import flatten
from dask.task_spec import DataNode, Task, TaskRef

# Workers spill at 60% of their memory, and count rows twice if the user has persisted them too.
_SHARE_OF_WORKERS = 0.3
_SHARE_OF_THIS_MACHINE = 0.25
# Every pass waits for the busiest worker. Above this multiple of its share, moving chunks pays.
_TOO_BUSY = 1.25


def _room(client: Any) -> float:
    if client is None:
        return float(psutil.virtual_memory().available * _SHARE_OF_THIS_MACHINE)
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    # A cluster that scales on demand has no workers yet.
    total = sum(worker["memory_limit"] or math.inf for worker in workers) or math.inf
    return float(total * _SHARE_OF_WORKERS)


def _levelled(client: Any, futures: list[Any]) -> list[Any]:
    """The same chunks, with the surplus of crowded workers moved once to the others."""
    threads, holders = client.nthreads(), client.who_has(futures)
    share = len(futures) / max(sum(threads.values()), 1)
    quota = {worker: math.ceil(share * count) for worker, count in threads.items()}
    held = defaultdict(list)
    for index, future in enumerate(futures):
        held[min(holders[future.key], default=None)].append(index)
    if all(len(held[worker]) <= _TOO_BUSY * quota[worker] for worker in quota):
        return futures
    surplus = [index for worker in quota for index in held[worker][quota[worker] :]]
    vacancies = [worker for worker in quota for _ in range(quota[worker] - len(held[worker]))]
    moved = list(futures)
    for index, worker in zip(surplus, vacancies, strict=False):
        key = *futures[index].key, "moved"
        moved[index] = client.submit(
            tuple, futures[index], key=key, workers=[worker], allow_other_workers=True
        )
    return moved


def _together(*parts: Any) -> tuple[Any, ...]:
    return parts


def _apply(job: bytes, chunk: tuple[Any, ...]) -> Any:
    return pickle.loads(job)(*chunk)


async def _apply_to_held(job: bytes, name: str, dask_worker: Any) -> bytes:
    """On a worker and its threads: the results for the chunks that it holds, by first row."""
    held, loop, function = dask_worker.data, asyncio.get_running_loop(), pickle.loads(job)
    waiting, found = [key for key in held if isinstance(key, tuple) and key[0] == name], {}

    async def work() -> None:
        while waiting:
            # The first copy of a chunk that was moved may be released during the pass.
            if chunk := held.get(key := waiting.pop()):
                found[key[1]] = await loop.run_in_executor(dask_worker.executor, function, *chunk)

    await asyncio.gather(*(work() for _ in range(dask_worker.state.nthreads)))
    return bytes(cloudpickle.dumps(found))


class Chunks:
    """The chunks that are not empty, of arrays whose row chunks are known and alike.

    If they fit in memory they are computed once, and kept while this object lives. Otherwise each
    pass computes them anew, a few at a time.
    """

    def __init__(self, arrays: list[Any]) -> None:
        arrays, lengths = list(optimize(*arrays)), arrays[0].chunks[0]
        self._name = f"sfumato-chunk-{uuid.uuid4().hex}"
        self._compute: Any = get_scheduler(collections=arrays)
        self._graph = {key: task for each in arrays for key, task in each.__dask_graph__().items()}
        self._keys: list[Any] = []  # The name, then the first row.
        self._holding_client: Any = None
        parts = zip(*(flatten(array.__dask_keys__()) for array in arrays), strict=True)
        for stop, length, keys in zip(accumulate(lengths), lengths, parts, strict=True):
            if length:
                key = self._name, stop - length
                self._graph[key] = Task(key, _together, stop - length, *map(TaskRef, keys))
                self._keys.append(key)
        client = getattr(self._compute, "__self__", None)  # None for a local scheduler.
        if sum(array.nbytes for array in arrays) <= _room(client):
            self._keep(client)

    def _keep(self, client: Any) -> None:
        if client is None:
            kept = list(map(DataNode, self._keys, self._compute(self._graph, self._keys)))
        else:
            from distributed import wait

            wait(kept := client.get(self._graph, self._keys, sync=False))
            wait(kept := _levelled(client, kept))
        self._graph, self._holding_client = {chunk.key: chunk for chunk in kept}, client
        self._keys = list(self._graph)

    def map(self, function: Callable[..., Any]) -> list[Any]:
        """``function(first row, *arrays)`` for each chunk, in order."""
        job = cloudpickle.dumps(function)
        found: dict[int, Any] = {}
        if self._holding_client is not None:
            # A message to each worker takes a fraction of the time of a task for each chunk.
            replies = self._holding_client.run(_apply_to_held, job, self._name, on_error="ignore")
            for reply in replies.values():
                found |= pickle.loads(reply)
        # Tasks do the rest: Dask recomputes what a dead worker held, and raises a chunk's error.
        if rest := [key for key in self._keys if key[1] not in found]:
            name = f"sfumato-pass-{uuid.uuid4().hex}"
            tasks = [Task((name, key[1]), _apply, job, TaskRef(key)) for key in rest]
            graph = self._graph | {task.key: task for task in tasks}
            results = self._compute(graph, [task.key for task in tasks])
            found |= zip((key[1] for key in rest), results, strict=True)
        return [found[key[1]] for key in self._keys]
