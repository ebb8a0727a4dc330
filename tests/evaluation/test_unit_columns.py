import numpy as np
import pyarrow as pa

from lsscloud.evaluation.unit_columns import unit_columns


def test_units_are_found_in_every_batch_up_to_the_largest_id():
    largest = 2**31 - 1
    batches = [
        pa.table({"slope_unit": np.array(ids, "int32"), "score": scores})
        for ids, scores in (([1, 5, 8], [0.1, 0.2, 0.3]), ([9, largest], [0.4, 0.5]))
    ]
    found = unit_columns(lambda _: batches, ["score"], np.array([1, 8, largest], "int32"))
    assert found.score.to_dict() == {1: 0.1, 8: 0.3, largest: 0.5}
