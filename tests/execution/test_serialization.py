import gc
import pickle
import weakref

import numpy as np

from subspace_lab.execution.serialization import serialize_task


def test_serialize_task_copies_arrays_for_other_processes():
    values = np.arange(100_000.0)
    _, (restored,) = pickle.loads(serialize_task(len, [values]))
    np.testing.assert_array_equal(restored, values)
    assert not np.shares_memory(restored, values)


def test_serialize_task_references_large_arrays_only_while_the_caller_keeps_them():
    values, referenced_arrays = np.arange(100_000.0), []
    payload = serialize_task(len, [{"values": values}], referenced_arrays)
    assert len(payload) < 1000
    reference = weakref.ref(values)
    del values
    assert pickle.loads(payload)[1][0]["values"] is reference()
    referenced_arrays.clear()
    gc.collect()
    assert reference() is None
