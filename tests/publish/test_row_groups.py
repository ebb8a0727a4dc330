import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lsscloud.publish.row_groups import join_row_groups


@pytest.mark.parametrize("settings", [{"use_dictionary": False, "compression": "zstd"}, {}])
@pytest.mark.parametrize("groups", [1, 20])
def test_joined_parts_are_the_bytes_that_one_writer_gives(groups, settings):
    rng = np.random.default_rng(0)
    tables = [
        pa.table(
            {f"number_{column}": rng.random(rows) for column in range(15)}
            | {"flag": rng.random(rows) < 0.5, "box": [{"low": 1.0, "name": "a"}] * rows}
        ).replace_schema_metadata({"geo": "x" * 300})
        for rows in rng.integers(1, 3000, groups)
    ]

    def written(some):
        with pq.ParquetWriter(file := io.BytesIO(), some[0].schema, **settings) as writer:
            for table in some:
                writer.write_table(table)
        return file.getvalue()

    join_row_groups((written([table]) for table in tables), joined := io.BytesIO())
    assert joined.getvalue() == written(tables)
