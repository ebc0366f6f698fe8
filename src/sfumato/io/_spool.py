"""Storage that moves from memory to unnamed temporary files as it grows."""

import errno
import os
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from sfumato._types import Array

Item = TypeVar("Item")

MEMORY_BYTES = 160 << 20


class Spool(Generic[Item]):
    """A list that holds its first `MEMORY_BYTES` in memory and the rest on disk."""

    def __init__(self) -> None:
        self._held: list[Item] = []
        self._bytes = 0
        self._file: IO[bytes] | None = None
        self._offsets: list[int] = []

    def append(self, item: Item, size: float) -> None:
        self._bytes += int(size)
        if self._bytes <= MEMORY_BYTES:
            self._held.append(item)
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self._offsets.append(self._file.seek(0, os.SEEK_END))
        with _temporary_space():
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()

    def __iter__(self) -> Iterator[Item]:
        yield from self._held
        for offset in self._offsets:
            assert self._file is not None
            self._file.seek(offset)
            yield pickle.load(self._file)


def stack_rows(blocks: Iterable[Array], shape: tuple[int, int], dtype: DTypeLike) -> Array:
    """The blocks of rows as one array, which is memory-mapped if it is over `MEMORY_BYTES`."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    if size <= MEMORY_BYTES:
        array, start = np.empty(shape, dtype), 0
        for block in blocks:
            array[start : start + len(block)] = block
            start += len(block)
        return array
    with _temporary_space(), tempfile.TemporaryFile() as file:
        # Filling the map itself is slower, and on a full disk it kills the process.
        for block in blocks:
            file.write(np.ascontiguousarray(block, dtype).data)
        file.flush()
        return np.memmap(file, dtype, "r+", shape=shape)


@contextmanager
def _temporary_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(
            f"no room for the table in {tempfile.gettempdir()} ({error.strerror}); "
            "set TMPDIR to a folder on a larger disk"
        ) from None
