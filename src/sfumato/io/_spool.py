"""Storage that moves from memory to unnamed temporary files as it grows."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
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
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)

    def __iter__(self) -> Iterator[Item]:
        yield from self._held
        for offset in self._offsets:
            assert self._file is not None
            self._file.seek(offset)
            yield pickle.load(self._file)


def allocate(shape: tuple[int, int], dtype: DTypeLike) -> Array:
    """An uninitialised array, which is memory-mapped if it is larger than `MEMORY_BYTES`."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    if size <= MEMORY_BYTES:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):
            # Writing to a mapped hole on a full disk kills the process; this raises instead.
            try:
                os.posix_fallocate(file.fileno(), 0, size)
            except OSError as error:
                raise OSError(
                    f"no room for {size / 1e6:,.0f} MB in {tempfile.gettempdir()} "
                    f"({error.strerror}); set TMPDIR to a folder on a larger disk"
                ) from None
        return np.memmap(file, dtype, "w+", shape=shape)
