"""The first phase of the neighbour search: exclude, at low precision, the points that cannot be neighbours.

Sixteen nearby queries traverse the tree together, one per lane. Every bound is widened by the maximum rounding error,
so no true neighbour is excluded; neighbour_lists.py then decides among the candidates in float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import inline_helper, leaf_helper
from ..compiler.numerics import add_reassociated, allocate_vectors, as_int64, as_unsigned
from ..compiler.packed_integers import (
    MAX_COORDINATE,
    MAX_NORM,
    add_inner_products,
    convert_to_squared_distances,
    pack_int16_pairs,
)
from ..compiler.simd import (
    ACCUMULATOR_COUNT,
    LANES,
    find_lowest_bit,
    less_than_mask,
    load,
    minimum,
    multiply_add,
    select_less_than,
    splat,
    sqrt,
    store,
)
from .candidate_lists import bisect_kth_distance, distribute_to_lanes, filter_by_bound, insert_sorted
from .kdtree import AXIS, RIGHT, START, STOP, KDTree, compute_box_distances

_FLOAT32_ROUNDOFF = 2.0**-24
_MAX_QUANTISED = 1e15  # coordinates are clipped here; from a tenth of it on, no bound is trusted
_NOT_QUANTISED = -1  # in `last_visitor`
_MAX_SORTED_K = 40  # for a larger k, bisection is faster than a sorted list
_COARSE_STEP_COUNT, _FINAL_STEP_COUNT = 5, 9  # of bisection, during and after the traversal
_MIN_PACKED_COLUMNS = 12  # with fewer, packing into 16-bit integers costs more than it saves


class ScreeningWorkspace(NamedTuple):
    """The tree at low precision, and scratch arrays."""

    transform: np.ndarray  # the origin, followed by the scale, applied before rounding
    points: np.ndarray  # each point's coordinates or, if packed, its pairs of coordinates and its squared norm
    boxes: np.ndarray
    has_box: np.ndarray  # whether each node's entry of `boxes` is filled
    leaf_block: np.ndarray  # like `query_block`, for the leaf that is being quantised
    queries: np.ndarray  # one vector per column
    query_block: np.ndarray  # one vector per value that `points` stores for a point
    k_smallest: np.ndarray  # the smallest squared distances so far, as sorted vectors
    squared_distances: np.ndarray  # one vector per kept point
    kept_points: np.ndarray
    stack: np.ndarray
    last_visitor: np.ndarray  # for each block, the first query of the last traversal that scanned it
    candidates: np.ndarray  # the output: for each lane, the points that may be neighbours
    candidate_counts: np.ndarray


@inline_helper
def allocate_workspace(tree: KDTree) -> ScreeningWorkspace:
    point_count, column_count = tree.points.shape
    block_count = tree.nodes[0, STOP]
    return ScreeningWorkspace(
        np.empty(column_count + 1, np.float64),
        allocate_vectors(block_count * column_count, np.float32),
        np.empty(len(tree.boxes), np.float32),
        np.empty(len(tree.nodes), np.bool_),
        allocate_vectors(column_count, np.float32),
        allocate_vectors(column_count, np.float32),
        allocate_vectors(column_count, np.float32),
        allocate_vectors(as_int64(_MAX_SORTED_K), np.float32),
        allocate_vectors(point_count + LANES, np.float32),
        np.empty(point_count + LANES, np.int32),
        np.empty(64 + LANES, np.int64),
        np.empty(block_count, np.int64),
        np.empty(LANES * point_count, np.int32),
        np.empty(LANES, np.int64),
    )


@leaf_helper
def fit_quantisation(transform: np.ndarray, points: np.ndarray, queries: np.ndarray) -> bool:
    """Fit `transform` to the whole table. Return whether it is scaled for packing, which wide tables use."""
    point_count, column_count = points.shape
    for column_index in range(column_count):
        transform[column_index] = points[point_count >> 1, column_index]
    transform[column_count] = 1.0
    if column_count < _MIN_PACKED_COLUMNS:
        return False
    for i in range(1, 32):
        for column_index in range(column_count):
            transform[column_index] += (points[i * point_count >> 5, column_index] - transform[column_index]) / (i + 1)
    max_square, max_squared_norm = 1e-200, 1e-200
    for rows in (points, queries):
        for i in range(len(rows)):
            squared_norm = fourth_powers = 0.0
            for column_index in range(column_count):
                offset = rows[i, column_index] - transform[column_index]
                squared_offset = offset * offset
                squared_norm = add_reassociated(squared_norm, squared_offset)
                fourth_powers = add_reassociated(fourth_powers, squared_offset * squared_offset)
            # The root of the fourth powers is at least the largest square, unless it over- or underflows.
            max_square = max(max_square, math.sqrt(fourth_powers) if 1e-290 < fourth_powers < np.inf else squared_norm)
            max_squared_norm = max(max_squared_norm, squared_norm)
    transform[column_count] = min(MAX_COORDINATE / math.sqrt(max_square), MAX_NORM / math.sqrt(max_squared_norm))
    return True


@leaf_helper
def discard_quantised_tree(workspace: ScreeningWorkspace) -> None:
    """Call this after setting the transform. Leaves and boxes are quantised on first use, as a task needs only some."""
    for block_index in range(len(workspace.last_visitor)):
        workspace.last_visitor[block_index] = _NOT_QUANTISED
    for node in range(len(workspace.has_box)):
        workspace.has_box[node] = False


@leaf_helper
def _quantise_leaf(workspace: ScreeningWorkspace, points: np.ndarray, first_point: int, is_packed: bool) -> None:
    stored_points, block = workspace.points, workspace.leaf_block
    point_count, column_count = points.shape
    value_count = ((column_count + 1) >> 1) + 1 if is_packed else column_count
    lane_count = min(LANES, point_count - first_point)
    _quantise_block(points, first_point, lane_count, workspace.transform, block, block, is_packed)
    # The points that are scanned together are interleaved, so that a scan reads consecutive memory.
    for first_lane in range(0, LANES, ACCUMULATOR_COUNT):
        for value_index in range(value_count):
            offset = (first_point + first_lane) * value_count + value_index * ACCUMULATOR_COUNT
            for i in range(ACCUMULATOR_COUNT):
                stored_points[as_unsigned(offset + i)] = block[as_unsigned(value_index * LANES + first_lane + i)]


@leaf_helper
def _quantise_box(workspace: ScreeningWorkspace, tree: KDTree, node: int) -> None:
    transform, column_count = workspace.transform, tree.points.shape[1]
    for corner_index in range(2 * node, 2 * node + 2):
        for column_index in range(column_count):
            index = as_unsigned(corner_index * column_count + column_index)
            workspace.boxes[index] = _quantise_value(
                tree.boxes[index], transform[column_index], transform[column_count]
            )
    workspace.has_box[as_unsigned(node)] = True


@leaf_helper
def _quantise_block(
    points: np.ndarray,
    first_point: int,
    lane_count: int,
    transform: np.ndarray,
    quantised: np.ndarray,
    block: np.ndarray,
    is_packed: bool,
) -> None:
    """Transform and round up to sixteen points into `quantised`, and copy or pack them into `block`.

    The two may be the same array.
    """
    column_count = points.shape[1]
    for column_index in range(column_count):
        origin, scale = transform[column_index], transform[column_count]
        for lane in range(LANES):
            value = points[as_unsigned(first_point + min(lane, lane_count - 1)), column_index]
            quantised[as_unsigned(column_index * LANES + lane)] = _quantise_value(value, origin, scale)
    vector_count = (column_count + 1) >> 1 if is_packed else column_count
    squared_norms = splat(0.0)
    for i in range(vector_count):
        vector = load(quantised, (i << is_packed) * LANES)
        if is_packed:
            odd_vector = load(quantised, (2 * i + 1) * LANES) if 2 * i + 1 < column_count else splat(0.0)
            vector = pack_int16_pairs(vector, odd_vector)
            squared_norms = add_inner_products(squared_norms, vector, vector)
        store(block, i * LANES, vector)
    if is_packed:
        store(block, vector_count * LANES, squared_norms)


@leaf_helper
def _quantise_value(value: float, origin: float, scale: float) -> np.float32:
    return np.float32(min(max((value - origin) * scale, -_MAX_QUANTISED), _MAX_QUANTISED))


@leaf_helper
def screen_queries(
    workspace: ScreeningWorkspace,
    tree: KDTree,
    queries: np.ndarray,
    leaf_indices: np.ndarray,
    first_query: int,
    lane_count: int,
    k: int,
    is_packed: bool,
) -> None:
    """Find, for `lane_count` queries from `first_query` on, candidates that include the k nearest points."""
    nodes, split_values = tree.nodes, tree.split_values
    transform, points, boxes = workspace.transform, workspace.points, workspace.boxes
    quantised, query_block = workspace.queries, workspace.query_block
    k_smallest, squared_distances = workspace.k_smallest, workspace.squared_distances
    kept_points, stack, last_visitor = workspace.kept_points, workspace.stack, workspace.last_visitor
    point_count, column_count = tree.points.shape
    _quantise_block(queries, first_query, lane_count, transform, quantised, query_block, is_packed)
    vector_count = (column_count + 1) >> 1 if is_packed else column_count
    squared_norm, bound = splat(0.0), splat(np.inf)
    for column_index in range(column_count):
        query_vector = load(quantised, column_index * LANES)
        squared_norm = multiply_add(query_vector, query_vector, squared_norm)
    error_margin = multiply_add(
        sqrt(squared_norm), splat(5 * _FLOAT32_ROUNDOFF), splat(1e-18 + is_packed * 2.04 * math.sqrt(column_count))
    )
    error_margin = select_less_than(squared_norm, splat(_MAX_QUANTISED**2 / 100), error_margin, bound)
    for rank in range(min(k, _MAX_SORTED_K)):
        store(k_smallest, rank * LANES, bound)

    # The queries' own leaves are scanned first, as complemented entries, so that every lane gets a bound early.
    stack[0], stack_size = 0, 1
    for lane in range(lane_count):
        stack[stack_size] = ~leaf_indices[first_query + lane]
        stack_size += stack[stack_size] != stack[stack_size - 1]
    median_query = as_unsigned(first_query + (lane_count >> 1))
    # With more columns, box tests prune less and cost more, so larger subtrees are scanned without them.
    max_scan_blocks = 1 + min(column_count * column_count // 12, 31)
    kept_count, tighten_at = as_int64(0), k
    while stack_size > 0:
        stack_size -= 1
        node = stack[as_unsigned(stack_size)]
        if node < 0:
            start, stop = ~node, -node
        else:
            if not workspace.has_box[as_unsigned(node)]:
                _quantise_box(workspace, tree, node)
            if not less_than_mask(compute_box_distances(boxes, node, quantised, column_count), bound):
                continue
            start, stop = nodes[node, START], nodes[node, STOP]
            if stop - start > max_scan_blocks:
                right_child = nodes[node, RIGHT]
                goes_left = queries[median_query, as_unsigned(nodes[node, AXIS])] < split_values[node]
                near_child = right_child - (right_child - node - 1) * goes_left
                # Push the far child first, so that the near child is visited next.
                stack[as_unsigned(stack_size)] = node + 1 + right_child - near_child
                stack[as_unsigned(stack_size + 1)] = near_child
                stack_size += 2
                continue
        for block_index in range(start, stop):
            if last_visitor[as_unsigned(block_index)] == first_query:
                continue
            previous_count, first_point = kept_count, block_index * LANES
            if last_visitor[as_unsigned(block_index)] == _NOT_QUANTISED:
                _quantise_leaf(workspace, tree.points, first_point, is_packed)
            last_visitor[as_unsigned(block_index)] = first_query
            nearest = bound
            for offset in range(0, LANES, ACCUMULATOR_COUNT):
                block_distances = _compute_block_distances(
                    points, first_point + offset, query_block, vector_count, is_packed
                )
                for i in range(ACCUMULATOR_COUNT):
                    store(squared_distances, (kept_count + offset + i) * LANES, block_distances[i])
                    nearest = minimum(block_distances[i], nearest)
            if not less_than_mask(nearest, bound):
                continue  # the usual case from four columns on, which spares a test of each point
            kept_bits = 0
            for i in range(LANES):
                kept_bits |= (less_than_mask(load(squared_distances, (kept_count + i) * LANES), bound) != 0) << i
            kept_bits &= (1 << min(point_count - first_point, LANES)) - 1
            while kept_bits:
                i = find_lowest_bit(kept_bits)
                kept_bits &= kept_bits - 1
                store(squared_distances, kept_count * LANES, load(squared_distances, (previous_count + i) * LANES))
                kept_points[as_unsigned(kept_count)] = first_point + i
                kept_count += 1
            if k <= _MAX_SORTED_K:
                insert_sorted(k_smallest, k, squared_distances, previous_count, kept_count)
                bound = _widen_bound(load(k_smallest, (k - 1) * LANES), error_margin, column_count)
            elif kept_count >= tighten_at:
                kth_square = bisect_kth_distance(squared_distances, kept_count, k, bound, as_int64(_COARSE_STEP_COUNT))
                bound = minimum(_widen_bound(kth_square, error_margin, column_count), bound)
                kept_count = filter_by_bound(squared_distances, kept_points, kept_count, bound)
                tighten_at = kept_count + (kept_count >> 1)
    if k > _MAX_SORTED_K and kept_count >= k:
        kth_square = bisect_kth_distance(squared_distances, kept_count, k, bound, as_int64(_FINAL_STEP_COUNT))
        bound = minimum(_widen_bound(kth_square, error_margin, column_count), bound)
    kept_count = filter_by_bound(squared_distances, kept_points, kept_count, bound)
    distribute_to_lanes(
        squared_distances, kept_points, kept_count, bound, workspace.candidates, workspace.candidate_counts
    )


@leaf_helper
def _compute_block_distances(
    points: np.ndarray, point_index: int, queries: np.ndarray, vector_count: int, is_packed: bool
) -> Any:
    """Return the queries' squared distances to `ACCUMULATOR_COUNT` consecutive points, accumulated in registers."""
    a = b = c = d = e = f = g = h = splat(0.0)
    start = point_index * (vector_count + is_packed)
    for vector_index in range(vector_count):
        query_vector = load(queries, vector_index * LANES)
        index = start + vector_index * ACCUMULATOR_COUNT
        a = _add_term(a, query_vector, points[as_unsigned(index)], is_packed)
        b = _add_term(b, query_vector, points[as_unsigned(index + 1)], is_packed)
        c = _add_term(c, query_vector, points[as_unsigned(index + 2)], is_packed)
        d = _add_term(d, query_vector, points[as_unsigned(index + 3)], is_packed)
        if ACCUMULATOR_COUNT == 8:
            e = _add_term(e, query_vector, points[as_unsigned(index + 4)], is_packed)
            f = _add_term(f, query_vector, points[as_unsigned(index + 5)], is_packed)
            g = _add_term(g, query_vector, points[as_unsigned(index + 6)], is_packed)
            h = _add_term(h, query_vector, points[as_unsigned(index + 7)], is_packed)
    if is_packed:
        query_norms, index = load(queries, vector_count * LANES), start + vector_count * ACCUMULATOR_COUNT
        a = convert_to_squared_distances(a, query_norms, splat(points[as_unsigned(index)]))
        b = convert_to_squared_distances(b, query_norms, splat(points[as_unsigned(index + 1)]))
        c = convert_to_squared_distances(c, query_norms, splat(points[as_unsigned(index + 2)]))
        d = convert_to_squared_distances(d, query_norms, splat(points[as_unsigned(index + 3)]))
        if ACCUMULATOR_COUNT == 8:
            e = convert_to_squared_distances(e, query_norms, splat(points[as_unsigned(index + 4)]))
            f = convert_to_squared_distances(f, query_norms, splat(points[as_unsigned(index + 5)]))
            g = convert_to_squared_distances(g, query_norms, splat(points[as_unsigned(index + 6)]))
            h = convert_to_squared_distances(h, query_norms, splat(points[as_unsigned(index + 7)]))
    return a, b, c, d, e, f, g, h


@leaf_helper
def _add_term(total: Any, query_vector: Any, value: float, is_packed: bool) -> Any:
    """Add a term of the inner product if packed, which needs no subtraction, or else of the squared distance."""
    if is_packed:
        return add_inner_products(total, query_vector, splat(value))
    difference = query_vector - splat(value)
    return multiply_add(difference, difference, total)


@leaf_helper
def _widen_bound(squared_distance: Any, error_margin: Any, column_count: int) -> Any:
    """Return a bound that includes every true neighbour, given the rounded k-th squared distance."""
    radius = multiply_add(sqrt(squared_distance), splat(1 + (column_count + 16) * _FLOAT32_ROUNDOFF), error_margin)
    return select_less_than(radius, splat(_MAX_QUANTISED / 10), radius * radius, splat(np.inf))
