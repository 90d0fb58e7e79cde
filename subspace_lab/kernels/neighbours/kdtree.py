"""A kd-tree over the distinct rows of a table, with leaves of one SIMD vector's width."""

from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import inline_helper, kernel, leaf_helper
from ..compiler.numerics import as_int64, as_unsigned, bitcast_to_int, hash_to_index
from ..compiler.simd import (
    LANES,
    count_bits,
    less_than_mask,
    load,
    maximum,
    minimum,
    multiply_add,
    splat,
    splat_like,
    store,
)

MAX_MAGNITUDE = 1e150  # coordinates are clipped here, so that squared distances stay finite
START, STOP, AXIS, RIGHT = range(4)
_MAX_SPLIT_CANDIDATES = 64  # columns examined per split; examining more seldom improves it
_MAX_THRESHOLD_ITERATIONS = 12
_MIN_SPREAD = 1e-150  # keeps the scale of a constant sample finite
_INDEX_MASK = 0xFFFFFFFF  # the bits of a sort key that hold the point's index


class KDTree(NamedTuple):
    """Equal rows share one point. Nodes are in preorder, so a node's left child follows it."""

    points: np.ndarray  # the distinct rows, in the tree's order
    duplicate_counts: np.ndarray  # the number of rows at each point
    point_indices: np.ndarray  # the index of each row's point
    nodes: np.ndarray  # each node's START and STOP block, the AXIS it splits, and its RIGHT child
    split_values: np.ndarray  # the value at which each node splits
    boxes: np.ndarray  # flat: each node's minima, then its maxima


@kernel
def build_tree(table: np.ndarray) -> KDTree:
    """Build the tree of the rows of `table`."""
    row_count, column_count = table.shape
    points = np.empty((row_count, column_count), np.float64)
    point_indices = np.empty(row_count, np.int64)
    first_rows = np.empty(row_count, np.int64)
    point_count = _deduplicate_rows(table, points, point_indices, first_rows)

    block_count = (point_count + LANES - 1) // LANES
    nodes = np.empty((2 * block_count - 1, 4), np.int64)
    split_values = np.empty(len(nodes), np.float64)
    sort_keys = np.empty(point_count, np.int64)
    for i in range(point_count):
        sort_keys[i] = i
    scratch = np.empty(point_count + LANES, np.float32), np.empty(point_count + 1, np.int64)
    nodes[0, START], nodes[0, STOP] = 0, block_count
    for node in range(len(nodes)):
        start, stop = nodes[node, START], nodes[node, STOP]
        middle = (start + stop) >> 1
        right_child = node + 2 * (middle - start)
        column_index, split_value = 0, 0.0
        if middle > start:
            column_index, split_value = _partition_keys(
                points, sort_keys, start * LANES, middle * LANES, min(stop * LANES, point_count), scratch
            )
            nodes[node + 1, START], nodes[node + 1, STOP] = start, middle
            nodes[right_child, START], nodes[right_child, STOP] = middle, stop
        nodes[node, AXIS] = column_index
        nodes[node, RIGHT] = right_child
        split_values[node] = split_value

    points = points[:point_count]
    duplicate_counts = np.empty(point_count, np.int64)
    tree_positions = np.empty(point_count, np.int64)
    for i in range(point_count):
        source_index = sort_keys[i] & _INDEX_MASK
        tree_positions[source_index], duplicate_counts[i] = i, 0
        _copy_row(table, first_rows[source_index], points, i)
    for row_index in range(row_count):
        point_indices[row_index] = tree_positions[point_indices[row_index]]
        duplicate_counts[point_indices[row_index]] += 1
    return KDTree(points, duplicate_counts, point_indices, nodes, split_values, _compute_bounding_boxes(points, nodes))


@inline_helper
def _compute_bounding_boxes(points: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    point_count, column_count = points.shape
    boxes = np.empty(len(nodes) * 2 * column_count, np.float64)
    for node in range(len(nodes) - 1, -1, -1):
        first_point = nodes[node, START] * LANES
        right_child = nodes[node, RIGHT]
        box_offset = 2 * node * column_count
        for column_index in range(column_count):
            if right_child == node:
                low, high = np.inf, -np.inf
                for i in range(LANES):
                    value = points[as_unsigned(min(first_point + i, point_count - 1)), column_index]
                    low, high = min(low, value), max(high, value)
            else:
                left_offset = box_offset + 2 * column_count + column_index
                right_offset = 2 * right_child * column_count + column_index
                low = min(boxes[left_offset], boxes[right_offset])
                high = max(boxes[left_offset + column_count], boxes[right_offset + column_count])
            boxes[as_unsigned(box_offset + column_index)] = low
            boxes[as_unsigned(box_offset + column_count + column_index)] = high
    return boxes


@leaf_helper
def compute_box_distances(boxes: np.ndarray, node: int, queries: np.ndarray, column_count: int) -> Any:
    """Return the squared distances from sixteen queries, stored as one vector per column, to a node's box."""
    total = splat_like(load(queries, 0), 0.0)
    for column_index in range(column_count):
        query_vector = load(queries, column_index * LANES)
        box_offset = 2 * node * column_count + column_index
        low = splat_like(query_vector, boxes[as_unsigned(box_offset)])
        high = splat_like(query_vector, boxes[as_unsigned(box_offset + column_count)])
        difference = query_vector - minimum(maximum(query_vector, low), high)
        total = multiply_add(difference, difference, total)
    return total


@leaf_helper
def _copy_row(table: np.ndarray, row_index: int, points: np.ndarray, index: int) -> None:
    for column_index in range(table.shape[1]):
        value = table[as_unsigned(row_index), column_index]
        value = min(max(value, -MAX_MAGNITUDE), MAX_MAGNITUDE)
        points[as_unsigned(index), column_index] = value + 0.0  # turns -0.0 into 0.0, which hashes alike


@inline_helper
def _deduplicate_rows(
    table: np.ndarray, distinct_points: np.ndarray, point_indices: np.ndarray, first_rows: np.ndarray
) -> int:
    """Fill the last three arrays using an open-addressing hash table, and return the number of distinct rows."""
    hash_bits = 4
    while 1 << hash_bits < 4 * len(table):
        hash_bits += 1
    hash_table = np.empty(1 << hash_bits, np.int32)
    for slot in range(len(hash_table)):
        hash_table[slot] = -1
    point_count = as_int64(0)
    for row_index in range(len(table)):
        _copy_row(table, row_index, distinct_points, point_count)
        row_hash = 0
        for column_index in range(table.shape[1]):
            value_bits = bitcast_to_int(distinct_points[as_unsigned(point_count), column_index])
            value_hash = (value_bits + column_index) * 0x2545F4914F6CDD1D
            row_hash += (value_hash ^ (value_hash >> 32)) * (2 * column_index + 0x1B873593CC9E2D51)
        slot = ((row_hash ^ (row_hash >> 32)) * 0x2545F4914F6CDD1D) >> (64 - hash_bits)
        while True:
            slot &= len(hash_table) - 1
            stored_index = hash_table[slot]
            if stored_index < 0:
                hash_table[slot] = point_count
                point_indices[row_index] = point_count
                first_rows[point_count] = row_index
                point_count += 1
                break
            column_index = 0
            while (
                column_index < table.shape[1]
                and distinct_points[stored_index, column_index] == distinct_points[point_count, column_index]
            ):
                column_index += 1
            if column_index == table.shape[1]:
                point_indices[row_index] = stored_index
                break
            slot += 1
    return point_count


@leaf_helper
def _partition_keys(
    points: np.ndarray,
    sort_keys: np.ndarray,
    start: int,
    middle: int,
    stop: int,
    scratch: tuple[np.ndarray, np.ndarray],
) -> tuple[int, float]:
    """Partition `sort_keys[start:stop]` at `middle` along the widest sampled column; return it and the split value."""
    column_index, max_spread, origin = 0, -1.0, 0.0
    for iteration in range(min(points.shape[1], _MAX_SPLIT_CANDIDATES)):
        candidate_column = (
            (middle + iteration) % points.shape[1] if points.shape[1] > _MAX_SPLIT_CANDIDATES else iteration
        )
        low, high = np.inf, -np.inf
        for i in range(16):
            value = points[sort_keys[as_unsigned(start + (i * (stop - start) >> 4))] & _INDEX_MASK, candidate_column]
            low, high = min(low, value), max(high, value)
        if high - low > max_spread:
            column_index, max_spread, origin = candidate_column, high - low, low

    values, upper_keys = scratch
    scale = 1 / max(max_spread, _MIN_SPREAD)
    for i in range(stop - start):
        point_index = sort_keys[as_unsigned(start + i)] & _INDEX_MASK
        values[i] = (points[point_index, as_unsigned(column_index)] - origin) * scale
    threshold = _search_threshold(values, stop - start, middle - start)
    boundary = start
    for i in range(stop - start):  # branchless partition: the comparison is unpredictable
        key = sort_keys[as_unsigned(start + i)]
        sort_keys[as_unsigned(boundary)] = key
        upper_keys[as_unsigned(start + i - boundary)] = key
        boundary += values[i] < threshold
    for i in range(stop - boundary):
        sort_keys[as_unsigned(boundary + i)] = upper_keys[i]
    if boundary == middle:
        return column_index, origin + threshold * max_spread
    start, stop = (boundary, stop) if boundary < middle else (start, boundary)
    _select_key(points, sort_keys, start, middle, stop, column_index)
    return column_index, points[sort_keys[middle] & _INDEX_MASK, column_index]


@leaf_helper
def _search_threshold(values: np.ndarray, value_count: int, target_count: int) -> np.float32:
    """Search by interpolation for a threshold with `target_count` values below it. Most values are from 0 to 1.

    Counting is vectorised, and so much cheaper than partitioning. With ties or heavy tails, the result is approximate.
    """
    store(values, value_count, splat(np.inf))
    low, high, low_count, high_count = np.float32(-0.1), np.float32(1.1), 0, value_count
    for _ in range(_MAX_THRESHOLD_ITERATIONS):
        fraction = np.float32(target_count - low_count + 1) / np.float32(high_count - low_count + 2)
        threshold = low + (high - low) * fraction
        count_below = 0
        for offset in range(0, value_count, LANES):
            count_below += count_bits(less_than_mask(load(values, offset), splat(threshold)))
        if count_below == target_count:
            break
        is_low = count_below < target_count
        low, low_count = (threshold, count_below) if is_low else (low, low_count)
        high, high_count = (high, high_count) if is_low else (threshold, count_below)
    return threshold


@leaf_helper
def _select_key(
    points: np.ndarray, sort_keys: np.ndarray, start: int, middle: int, stop: int, column_index: int
) -> None:
    """Partition `sort_keys[start:stop]` at `middle` along a column, by quickselect."""
    # A key packs the value's leading bits and the point's index, so it is cheap to move and never tied.
    origin = points[sort_keys[middle] & _INDEX_MASK, column_index]
    for i in range(start, stop):
        point_index = sort_keys[as_unsigned(i)] & _INDEX_MASK
        value_bits = bitcast_to_int(points[point_index, as_unsigned(column_index)] - origin)
        # Flipping the magnitude bits of negative floats makes integer order equal float order.
        ordered_bits = value_bits ^ ((value_bits >> 63) & 0x7FFFFFFFFFFFFFFF)
        sort_keys[as_unsigned(i)] = ordered_bits & ~_INDEX_MASK | point_index

    iteration = start
    while stop - start > 1:
        iteration += 3
        first_key = sort_keys[start + hash_to_index(iteration, stop - start)]
        second_key = sort_keys[start + hash_to_index(iteration + 1, stop - start)]
        third_key = sort_keys[start + hash_to_index(iteration + 2, stop - start)]
        pivot = max(min(first_key, second_key), min(max(first_key, second_key), third_key))  # the median of three
        boundary = start
        for i in range(start, stop):
            key = sort_keys[as_unsigned(i)]
            sort_keys[as_unsigned(i)] = sort_keys[as_unsigned(boundary)]
            sort_keys[as_unsigned(boundary)] = key
            boundary += key < pivot
        if boundary <= middle:
            start = boundary
        else:
            stop = boundary


@kernel
def sort_queries_by_leaf(tree: KDTree, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a permutation that sorts the queries by leaf, and each query's leaf block in that order."""
    nodes, split_values = tree.nodes, tree.split_values
    current_nodes = np.empty(len(queries), np.int64)
    bucket_ends = np.empty(len(nodes) + 1, np.int64)
    for node in range(len(bucket_ends)):
        bucket_ends[node] = 0
    for first_query in range(0, len(queries), 256):
        query_stop = min(first_query + 256, len(queries))
        for i in range(first_query, query_stop):
            current_nodes[i] = 0
        block_count = nodes[0, STOP]
        while block_count > 1:  # level by level, so that the processor overlaps the descents
            for i in range(first_query, query_stop):
                node = current_nodes[as_unsigned(i)]
                node_index = as_unsigned(node)
                goes_left = queries[as_unsigned(i), as_unsigned(nodes[node_index, AXIS])] < split_values[node_index]
                right_child = nodes[node_index, RIGHT]  # a leaf is its own right child
                current_nodes[as_unsigned(i)] = right_child - goes_left * max(right_child - node - 1, 0)
            block_count = (block_count + 1) >> 1
        for i in range(first_query, query_stop):
            bucket_ends[current_nodes[i] + 1] += 1
    for node in range(len(nodes)):
        bucket_ends[node + 1] += bucket_ends[node]
    query_order = np.empty(len(queries), np.int64)
    leaf_indices = np.empty(len(queries), np.int64)
    for i in range(len(queries)):
        node = current_nodes[i]
        query_order[bucket_ends[node]] = i
        leaf_indices[bucket_ends[node]] = nodes[node, START]
        bucket_ends[node] += 1
    return query_order, leaf_indices
