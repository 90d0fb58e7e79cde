"""Splits lazy data into blocks of whole rows."""

from collections.abc import Sequence
from math import ceil, prod

BLOCK_BYTES = 32 * 2**20
# A file up to this size is read at once, which is quicker than planning how to read it.
SMALL_BYTES = 128 * 2**20


def compute_row_chunks(
    shape: Sequence[int], row_bytes: int, existing_chunks: Sequence[Sequence[int]], merge: bool = False
) -> list[tuple[int, ...]]:
    """Compute chunks of the sample dimensions in which each block is a contiguous range of rows.

    Flattening such blocks moves no data. Boundaries follow `existing_chunks`, which are split where they are too
    large and, with `merge`, merged where they are small.
    """
    block_row_count = max(1, BLOCK_BYTES // max(1, row_bytes))
    split_axis = next(axis for axis in range(len(shape)) if prod(shape[axis + 1 :]) <= block_row_count)
    target_size = block_row_count // prod(shape[split_axis + 1 :])
    chunk_sizes: list[int] = []
    for existing_size in filter(None, existing_chunks[split_axis]):
        if existing_size > 2 * target_size:
            piece_count = ceil(existing_size / target_size)
            piece_size, remainder = divmod(existing_size, piece_count)
            chunk_sizes += [piece_size + 1] * remainder + [piece_size] * (piece_count - remainder)
        elif merge and chunk_sizes and chunk_sizes[-1] + existing_size <= target_size:
            chunk_sizes[-1] += existing_size
        else:
            chunk_sizes.append(existing_size)
    outer_chunks = [(1,) * size for size in shape[:split_axis]]
    inner_chunks = [(size,) for size in shape[split_axis + 1 :]]
    return [*outer_chunks, tuple(chunk_sizes), *inner_chunks]
