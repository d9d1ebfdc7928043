"""Tables as people save them: delimited text, workbooks, Parquet, FANN and PROBEN1 files."""

from jnn.tables.reading import Table, read
from jnn.tables.schema import Schema

__all__ = ["Schema", "Table", "read"]
