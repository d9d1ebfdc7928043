"""From a path to a frame, with an account of how it was read."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from jnn.core.words import counted, listed, named, quoted
from jnn.storage.file import PathLike
from jnn.tables import counted_files
from jnn.tables.cells import CellError
from jnn.tables.columns import Column, Reading
from jnn.tables.content import as_text, as_utf8, content_of
from jnn.tables.delimited import read_delimited
from jnn.tables.grid import Grid
from jnn.tables.options import Options
from jnn.tables.parquet import read_parquet
from jnn.tables.schema import Rule, Schema
from jnn.tables.separators import NONE
from jnn.tables.totals import refuse_totals
from jnn.tables.workbook import read_workbook

_NOTHING = Schema({})


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Table:
    """What `read` returns.

    Attributes:
        frame: Columns of numbers, times and categories. Its index is each row's line in the file.
        form: The kind of file, in words.
        notes: What was skipped, assumed or taken as missing.
        schema: For `like=`, to read another file in the same way.
    """

    frame: pd.DataFrame
    form: str
    notes: list[str]
    schema: Schema

    @property
    def kinds(self) -> dict[str, str]:
        """For each column, "number", "time" or "category"."""
        return {name: str(rule.kind) for name, rule in self.schema.rules.items()}

    def __repr__(self) -> str:
        rows, columns = self.frame.shape
        lines = [f"Read {counted(rows, 'row')} and {counted(columns, 'column')} from {self.form}."]
        for kind, title in {"number": "Numbers", "time": "Times", "category": "Categories"}.items():
            if names := [name for name, found in self.kinds.items() if found == kind]:
                lines.append(f"{title}: {named(names)}.")
        return "\n  ".join(lines + self.notes)


def read(path: PathLike, *, like: Schema | None = None, **options: Any) -> Table:
    """Read a table from delimited text, a workbook, Parquet, or a FANN or PROBEN1 file.

    What cannot be read for certain raises a `ValueError` that names the line, column and cause.

    Args:
        path: The file.
        like: An earlier table's `schema`. Its columns are read, in the way that they were then.
        options: `encoding`, `separator`, `header`, `sheet`, `decimal`, `dates`, `missing`,
            `keep_codes`, `categories` and `ignore`, as `Options` describes them.
    """
    source = Source(path, Options(**options), like or _NOTHING)
    return source.table(like.rules if like else source.unsettled())


class Source:
    """A file split into named columns of cells, of which only those asked for are interpreted."""

    def __init__(self, path: PathLike, options: Options, like: Schema = _NOTHING) -> None:
        self._path, self._like = Path(path).expanduser(), like
        missing = tuple(dict.fromkeys((*like.missing, *options.missing)))
        self._options = dataclasses.replace(options, missing=missing)
        with self.blamed():
            self.grid = _aligned(self._split(), like)
        self._ignored = set(self.names(options.ignore))
        self._labelled = set(self.names(options.categories))
        if both := sorted(self._ignored & self._labelled):
            raise ValueError(f"{named(both)} is given to both --ignore and --categories.")

    def name(self, typed: str) -> str:
        """The file's own spelling of a column's name."""
        with self.blamed():
            return self.grid.names[self.grid.find(typed)]

    def names(self, typed: Iterable[str]) -> list[str]:
        """`name` of each, where an entry may also list several with commas."""
        lists = ([entry] if self.grid.has(entry) else entry.split(",") for entry in typed)
        return list(dict.fromkeys(self.name(name) for names in lists for name in names))

    def unsettled(self) -> dict[str, Rule]:
        """An empty rule for each column that is not ignored."""
        return {name: Rule() for name in self.grid.names if name not in self._ignored}

    def column(self, name: str, rule: Rule) -> Column:
        """One column, ready to read."""
        index = self.grid.find(name)
        own = self.grid.names[index]
        if own in self._ignored:
            raise ValueError(f"Column {quoted(own)} is needed, so --ignore cannot leave it out.")
        declared = own in self._labelled or (own in self.grid.categories and rule.kind is None)
        if declared and rule.kind not in (None, "category"):
            raise ValueError(f"Column {quoted(own)} must hold {rule.kind}s, not --categories.")
        rule = rule._replace(kind="category") if declared else rule
        return Column(self.grid.columns[index], rule, self._options, exact=declared)

    def table(self, rules: Mapping[str, Rule]) -> Table:
        """Read these columns, under these names."""
        grid = self.grid
        with self.blamed():
            if len(absent := [name for name in rules if not grid.has(name)]) > 1:
                raise ValueError(f"It has no columns {named(absent)}, only {named(grid.names)}.")
            if len({grid.find(name) for name in rules}) < len(rules):
                raise ValueError(
                    f"Its columns {named(grid.names)} do not tell {named(rules)} apart."
                )
            columns = {name: self.column(name, rule) for name, rule in rules.items()}
            shown = {column.mark[0] for column in columns.values()} - {None}
            readings = {
                name: self._read(name, column, rules[name], shown)
                for name, column in columns.items()
            }
            values = {name: reading.values for name, reading in readings.items()}
            frame = pd.DataFrame(values, pd.Index(grid.lines, name=grid.unit), copy=False)
            refuse_totals(grid, frame)
        schema = Schema(
            {name: reading.rule for name, reading in readings.items()},
            tuple(self._options.missing),
            grid.separator,
            grid.sheet,
            len(grid.names) if grid.numbered else 0,
            grid.targets,
        )
        return Table(frame, grid.form, grid.notes + _notes(readings), schema)

    def _split(self) -> Grid:
        content, options, like = content_of(self._path), self._options, self._like
        known = [] if like.numbered else like.inputs
        if content[:4] in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
            return read_workbook(content[:], options, known, like.sheet)
        if content[:5] == b"PAR1\x15":
            return read_parquet(content[:], options)
        content = as_utf8(content, options.encoding)
        start = as_text(b"".join(content[:1000].splitlines(keepends=True)[:-1]))
        if counted_files.is_proben(start):
            return counted_files.read_proben(as_text(content), options)
        if counted_files.is_fann(start, self._path.suffix.lower()):
            return counted_files.read_fann(as_text(content), options)
        return read_delimited(content, options, known)

    def _read(self, name: str, column: Column, rule: Rule, shown: set[str | None]) -> Reading:
        """Where a column leaves a doubt, ask the other columns, the earlier file and custom."""
        separator = self.grid.separator
        earlier = rule.decimal if separator == self._like.separator else None
        mark = next(iter(shown)) if len(shown) == 1 else earlier
        # Programs write 1.234 between commas or spaces, and never mean thousands by it.
        by_custom = separator in (",", " ", NONE.character) or self.grid.form == "aligned text"
        if mark is None and by_custom and (doubtful := column.mark[1]) is not None:
            mark = "." if "." in self.grid.text(name)[int(doubtful.argmax())].as_py() else None
        try:
            return column.read(mark, rule.dates)
        except CellError as error:
            cell, place = (
                quoted(self.grid.text(name)[error.row].as_py()),
                self.grid.place(error.row),
            )
            end = "" if str(error).endswith(",") else "."
            raise ValueError(f"Column {quoted(name)} has {cell} in {place}, {error}{end}") from None

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Put the file's name before a message."""
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self._path}: {error}") from None


def _aligned(grid: Grid, like: Schema) -> Grid:
    """Numbered columns match an earlier file's only if they are all there, or just the inputs."""
    count = len(grid.names)
    if not like.numbered or (grid.numbered and count == like.numbered):
        return grid
    if count == len(like.inputs):
        note = "Took the columns for the model's inputs, in order."
        return dataclasses.replace(grid, names=like.inputs, notes=[*grid.notes, note])
    if count == like.numbered:
        return dataclasses.replace(grid, names=[str(place + 1) for place in range(count)])
    raise ValueError(
        f"It has {counted(count, 'column')}, but the model knows its columns only by place, and "
        f"needs {' or '.join(map(str, sorted({len(like.inputs), like.numbered})))}."
    )


def _notes(readings: dict[str, Reading]) -> list[str]:
    notes, cells, names = [], Counter(), {}
    for name, reading in readings.items():
        notes += [f"In {quoted(name)}, {remark}." for remark in reading.remarks]
        cells.update(reading.gaps)
        for spelling in reading.gaps:
            names.setdefault(spelling, []).append(quoted(name))
    if any(reading.rule.decimal == "," for reading in readings.values()):
        notes.append("The decimal mark is a comma.")
    return notes + [
        f"Read {word} as missing, {counted(count, 'time')}, in {listed(names[word], 6)}."
        for word, count in cells.most_common()
    ]
