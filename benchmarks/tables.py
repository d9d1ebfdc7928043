"""Reading a million rows, against pandas told everything about the file."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import jnn
from benchmarks.measure import Row, clock

ROWS = 1_000_000


def _text(frame: pd.DataFrame) -> bytes:
    stream = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame), stream, options)
    return stream.getvalue().to_pybytes()


def _files() -> Iterator[tuple[str, bytes, dict[str, Any]]]:
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.normal(50, 10, (ROWS, 10)).round(4)).add_prefix("x")
    plain = _text(numbers)
    yield "10 columns of numbers", plain, {}
    european = plain.translate(bytes.maketrans(b",.", b";,"))
    yield "semicolons and decimal commas", european, {"sep": ";", "decimal": ","}
    yield "aligned columns", plain.replace(b",", b"  "), {"sep": r"\s+"}
    mixed = numbers.iloc[:, :8].mask(random.random((ROWS, 8)) < 0.05)
    mixed["rock"] = random.choice(["sand", "shale", "lime"], ROWS)
    mixed["time"] = pd.date_range("2020-01-01", periods=ROWS, freq="min", unit="s")
    yield "gaps, labels and times", _text(mixed), {"parse_dates": ["time"]}
    yield "a blank row among the data", plain.replace(b"\n", b"\n\n", 2), {}
    middle = plain.index(b"\n", len(plain) // 2)
    remarked = plain[:middle] + b"\n# A pause" + plain[middle:]
    yield "a remark among the data", remarked, {"comment": "#"}
    yield "a closing line of prose", plain + b"The end\n", {"nrows": ROWS}


def million_rows(_: Path | None) -> Iterator[Row]:
    """The best of two reads of each file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for task, content, told in _files():
            path.write_bytes(content)
            readers = {
                "pandas.read_csv": partial(pd.read_csv, path, **told),
                "jnn.tables.read": lambda: jnn.tables.read(path).frame,
            }
            for system, read in readers.items():
                frames, seconds = zip(*(clock(read) for _ in range(2)), strict=True)
                quality = f"mean of x0 {frames[0]['x0'].mean():.6f}"
                yield Row(task, system, quality, min(seconds), peer=system.startswith("pandas"))


BENCHMARKS = [million_rows]
