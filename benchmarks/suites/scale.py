"""A file of 100,000,000 rows, and two Dask workers. It needs 3.2 GB of disk and 7 GB of memory."""

import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import Figure, peak_megabytes, seconds
from sfumato import FuzzyCMeans, GustafsonKessel

ON_DISK, ON_WORKERS, PIECE = 100_000_000, 20_000_000, 1_000_000
CENTERS = np.random.default_rng(0).uniform(-3, 3, (8, 8))
START = CENTERS + 0.5


def piece(seed, n_rows=PIECE, dtype="f4"):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((n_rows, 8), dtype)
    rows += CENTERS.astype(dtype)[rng.integers(8, size=n_rows)]
    return rows


def out_of_core():
    # Mapped data stores no memberships, and storing them would flatter it.
    model = FuzzyCMeans(8, random_state=0)
    in_memory = FuzzyCMeans(8, random_state=0, store_memberships=False)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.npy")
        rows = np.lib.format.open_memmap(path, "w+", np.float32, (ON_DISK, 8))
        for first in range(0, ON_DISK, PIECE):
            rows[first : first + PIECE] = piece(first)
        rows.flush()
        rows = np.load(path, mmap_mode="r")
        tenth = seconds(lambda: model.fit(rows[: ON_DISK // 10]), calls=2)
        heap = peak_megabytes(lambda: model.fit(rows))
        mapped = seconds(lambda: model.fit(rows), calls=2)
        rows = np.array(rows)
    held = seconds(lambda: in_memory.fit(rows), calls=2)
    case = f"{ON_DISK:,} x 8 float32 on disk, 8 clusters"
    yield Figure(f"{case}: default fit of {model.n_iter_} iterations", mapped, "s")
    yield Figure(f"{case}: heap", heap, "MB", at_most=500)
    yield Figure(f"{case}: time over that in memory", mapped / held, "x", at_most=1.3)
    yield Figure(
        f"{case}: time per row over that of a tenth", mapped / tenth / 10, "x", at_most=1.1
    )


def per_iteration(X, passes=16, estimator=FuzzyCMeans):
    """The median seconds of a pass, and the bytes that this machine sent meanwhile."""
    marks = []

    def mark(progress):
        marks.append((time.perf_counter(), psutil.net_io_counters().bytes_sent))

    settings = {"m": 2, "init": START, "max_iter": passes, "tol": 0, "accelerate": False}
    estimator(8, store_memberships=False, callback=mark, **settings).fit(X)
    return np.median(np.diff(marks, axis=0), axis=0)


def workers(count, processes=True):
    from distributed import Client

    return Client(
        n_workers=count,
        threads_per_worker=1,
        processes=processes,
        protocol="tcp://",
        memory_limit=None,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )


def chunked(n_rows, n_chunks, dtype="f4"):
    import dask
    import dask.array as da

    shape = n_rows // n_chunks, 8
    pieces = (dask.delayed(piece)(seed, shape[0], dtype) for seed in range(n_chunks))
    return da.concatenate([da.from_delayed(rows, shape, dtype) for rows in pieces])


def on_dask():
    cases = [("float64", 10), ("float32", 10), ("float32", 200)]
    here = {
        (dtype, n_chunks): per_iteration(chunked(ON_WORKERS, n_chunks, dtype).compute(), 8)[0]
        for dtype, n_chunks in cases
    }
    yield Figure(f"{ON_WORKERS:,} x 8 float32 in process: iteration", here[cases[1]] * 1e3, "ms")
    general = chunked(ON_WORKERS // 4, 10, "float64")
    general_here = per_iteration(general.compute(), 4, GustafsonKessel)[0]
    with workers(2):
        for dtype, n_chunks in cases:
            ratio = per_iteration(chunked(ON_WORKERS, n_chunks, dtype))[0] / here[dtype, n_chunks]
            case = f"{ON_WORKERS:,} x 8 {dtype} in {n_chunks} chunks on 2 workers"
            yield Figure(f"{case}: iteration over that in process", ratio, "x", at_most=1.5)
        ratio = per_iteration(general, 6, GustafsonKessel)[0] / general_here
        case = f"Gustafson-Kessel, {len(general):,} x 8 on 2 workers"
        yield Figure(f"{case}: iteration over that in process", ratio, "x", at_most=1.5)
        yield from overhead("2 workers", 2)
    # These take turns in one process, so real workers would leave less overhead.
    with workers(100, processes=False):
        yield from overhead("100 workers in one process", 300)


def overhead(cluster, n_chunks):
    """With so few rows that only the overhead is left."""
    duration, sent = per_iteration(chunked(100 * n_chunks, n_chunks))
    case = f"An iteration on {cluster}, {n_chunks} chunks"
    yield Figure(f"{case}: overhead", duration * 1e3, "ms")
    yield Figure(f"{case}: traffic", sent / 1e3, "kB")


def run():
    yield from out_of_core()
    yield from on_dask()
