"""Rows for a GPU, from the host or already on the device."""

from dataclasses import replace
from typing import Any

from sfumato._kernels.gpu import GpuOps, load_cupy, room_for_data
from sfumato._sources.array import ArraySource
from sfumato._sources.source import Block
from sfumato._types import Array


def is_on_device(values: Any) -> bool:
    return hasattr(values, "__cuda_array_interface__")


class DeviceSource(ArraySource):
    """Blocks are uploaded once while the card has room. The rest are streamed on each pass.

    Block bounds do not depend on that room, so neither do results.
    """

    def __init__(self, values: Any, weights: Array | None = None, **settings: Any) -> None:
        # The current device is a setting of the calling thread, and one thread keeps it busy.
        settings["n_threads"] = 1
        super().__init__(values, weights, **settings)
        cupy, room = load_cupy(), room_for_data()
        for block in self._blocks:
            for name in ("values", "weights"):
                array = getattr(block, name)
                if array is None or is_on_device(array):
                    continue
                room -= array.nbytes
                if room < 0:
                    return
                # Without blocking, staging copies of many blocks could pile up on the host.
                setattr(block, name, cupy.asarray(array, blocking=True))

    def _block_count(self) -> int:
        # Some tasks hold about eight numbers for each of a block's rows.
        rows = max(GpuOps.tile_size // (self.n_features + 8), 64)
        return int(-(-self.n_rows // rows))

    @property
    def whole(self) -> Block:
        return replace(self._rows, values=load_cupy().asnumpy(self._rows.values))


def source_for(device: str) -> type[ArraySource]:
    return DeviceSource if device == "cuda" else ArraySource
