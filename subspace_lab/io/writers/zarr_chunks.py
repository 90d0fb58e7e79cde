"""Writing a Zarr store in two steps: its metadata, and then each chunk as a file of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr
import zarr
from zarr.buffer import cpu
from zarr.storage import MemoryStore

from .dataset_encoding import ZARR_FORMAT
from .shared_directory import Files

_ARRAY_METADATA_NAME = ".zarray"


@dataclass(frozen=True)
class ChunkEncoder:
    """Encodes the chunks of one array of a store, without access to that store."""

    name: str
    metadata: bytes

    def encode_region(self, region: tuple[slice, ...], values: np.ndarray) -> Files:
        """Return the files of `region`, which must consist of whole chunks."""
        buffers = {_ARRAY_METADATA_NAME: cpu.Buffer.from_bytes(self.metadata)}
        array = zarr.open_array(MemoryStore(buffers), mode="r+", zarr_format=ZARR_FORMAT)  # type: ignore[arg-type]
        # An array without a fill value has no defined content in a chunk that is left out.
        array.with_config({"write_empty_chunks": True})[region] = values
        del buffers[_ARRAY_METADATA_NAME]
        return {f"{self.name}/{key}": buffer.to_bytes() for key, buffer in buffers.items()}


def read_chunk(read_file: Callable[[str], bytes], name: str, region: tuple[slice, ...]) -> np.ndarray:
    """Read the one chunk of the array `name` that covers `region`."""
    buffers = {_ARRAY_METADATA_NAME: cpu.Buffer.from_bytes(read_file(f"{name}/{_ARRAY_METADATA_NAME}"))}
    array = zarr.open_array(MemoryStore(buffers), mode="r", zarr_format=ZARR_FORMAT)  # type: ignore[arg-type]
    key = array.metadata.encode_chunk_key(
        tuple(part.start // size for part, size in zip(region, array.chunks, strict=True))
    )
    buffers[key] = cpu.Buffer.from_bytes(read_file(f"{name}/{key}"))
    return np.asarray(array[region])


def write_template(dataset: xr.Dataset, store: Path) -> dict[str, ChunkEncoder]:
    """Write all of `dataset` but the chunks of its lazy variables, and return an encoder for each of those."""
    dataset.to_zarr(store, mode="w", compute=False, zarr_format=ZARR_FORMAT)
    # The chunks of a lazy scalar are an empty tuple.
    lazy_names = [str(name) for name, variable in dataset.variables.items() if variable.chunks is not None]
    return {name: ChunkEncoder(name, (store / name / _ARRAY_METADATA_NAME).read_bytes()) for name in lazy_names}
