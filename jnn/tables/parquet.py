"""Parquet files."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jnn.core.words import quoted
from jnn.tables.cells import Cells, pc
from jnn.tables.grid import Grid
from jnn.tables.limits import MAX_BYTES, check_limit, check_shape
from jnn.tables.options import Options
from jnn.tables.spelling import tidy


def read_parquet(content: bytes, options: Options) -> Grid:
    """Every column of single values. A dictionary column holds categories."""
    options.refuse("a Parquet file", "encoding", "separator", "header", "sheet")
    try:
        table, notes = _unpacked(content)
        columns = [_cells(column.combine_chunks()) for column in table.columns]
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"It is not a Parquet file that can be read ({error}).") from None
    if not len(table) or not columns:
        raise ValueError("It has no rows of data.")
    names = list(map(tidy, table.column_names))
    declared = map(pa.types.is_dictionary, table.schema.types)
    categories = tuple(name for name, flag in zip(names, declared, strict=True) if flag)
    lines = np.arange(len(table)) + 1
    return Grid("Parquet", names, columns, lines, notes, unit="row", categories=categories)


def _unpacked(content: bytes) -> tuple[pa.Table, list[str]]:
    file = pq.ParquetFile(pa.BufferReader(content))
    about, names, notes = file.metadata, [], []
    check_shape(about.num_rows, about.num_columns)
    size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    check_limit(size, MAX_BYTES, "bytes when unpacked")
    for field in file.schema_arrow:
        if pa.types.is_nested(field.type) or "binary" in str(field.type):
            notes.append(f"Skipped column {quoted(field.name)}, which holds {field.type}.")
        elif not field.name.startswith("__index_level_"):
            names.append(field.name)
    batches, size = [], 0
    for batch in file.iter_batches(4096, columns=names):  # Repeated text swells once more here.
        size += batch.nbytes
        check_limit(size, 2 * MAX_BYTES, "bytes or more in memory")
        batches.append(batch)
    return (pa.Table.from_batches(batches) if batches else pa.table({})), notes


def _cells(column: pa.Array) -> Cells:
    if pa.types.is_duration(column.type):
        seconds = column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
        column = pa.array(seconds, from_pandas=True)
    text = pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))
    numeric = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal)
    if not any(test(column.type) for test in numeric):
        return Cells(text)
    return Cells(text, column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
