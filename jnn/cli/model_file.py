"""Model files that also remember how their table was read.

That is one more entry in the file's header, which `jnn.load` passes over.
"""

import tempfile
import zlib
from pathlib import Path
from typing import Any, TypeVar

import safetensors
import safetensors.numpy

import jnn
from jnn.cli.output import say
from jnn.data.columns import Columns
from jnn.storage.file import write_atomically
from jnn.tables.gaps import far_codes
from jnn.tables.schema import Rule, Schema

T = TypeVar("T")

_COMMANDS = {"Forecaster": "jnn forecast FILE --model MODEL", "LanguageModel": "jnn text"}
_EXIT_CODES = {"interrupted": 130, "diverged": 1}


def exit_code(fit: "jnn.Fit | None") -> int:
    """0 unless the fit was cut short."""
    return 0 if fit is None else _EXIT_CODES.get(fit.status, 0)


def save_model(path: Path, model: Any, schema: Schema | None, finished: bool) -> Path:
    """Save `model`, and return where. One from a run that has not `finished` replaces no file."""
    path = path.expanduser()
    if not finished and path.exists():
        path = path.with_name(f"{path.stem}.unfinished{path.suffix}")
    with tempfile.TemporaryDirectory() as folder:
        jnn.save(draft := Path(folder, "model"), model)
        header, arrays = _header(draft), safetensors.numpy.load(draft.read_bytes())
    if schema is not None:
        header |= {"table": (text := schema.to_json()), "table_crc32": _checksum(text)}
    write_atomically(path, safetensors.numpy.save(arrays, header))
    say(f"Wrote {path}.")
    return path


def is_model(path: Path) -> bool:
    """Whether a file starts as safetensors files do: a length in 8 bytes, and a JSON object."""
    if not path.expanduser().is_file():
        return False
    with path.expanduser().open("rb") as file:
        return file.read(10)[4:] == b'\0\0\0\0{"'


def load_model(path: Path, kind: type[T]) -> tuple[T, Schema | None]:
    """The model, which must be of this kind, and its table's schema if it has one."""
    model = jnn.load(path)
    if not isinstance(model, kind):
        name = type(model).__name__
        command = _COMMANDS.get(name, "jnn predict" if isinstance(model, jnn.Fit) else "Python")
        raise ValueError(f"{path} holds a {name}, not a {kind.__name__}. Use it with {command}.")
    header = _header(path.expanduser())
    if "table" not in header:
        return model, None
    if header.get("table_crc32") != _checksum(header["table"]):
        raise ValueError(f"{path} is damaged: its checksum does not match its contents.")
    return model, Schema.from_json(header["table"])


def load_fit(path: Path) -> tuple["jnn.Fit", Schema]:
    """A fit and its schema. One that was saved from Python gets the schema its columns imply."""
    fit, schema = load_model(path, jnn.Fit)
    if schema is not None:
        return fit, schema
    if not isinstance(columns := fit.encoding.inputs, Columns):
        raise ValueError(f"{path} was fitted on sequences in Python. Use it from there.")
    codes = dict(zip(columns.measured, map(far_codes, columns.limits.T), strict=True))
    names = columns.names or [str(place + 1) for place in range(len(columns.kinds))]
    rules = {
        name: Rule(kind.name, kind.levels, codes.get(place))  # pyright: ignore[reportArgumentType]
        for place, (name, kind) in enumerate(zip(names, columns.kinds, strict=True))
    }
    return fit, Schema(rules, numbered=0 if columns.names else len(names))


def _header(path: Path) -> dict[str, str]:
    with safetensors.safe_open(path, "np") as file:
        return file.metadata()


def _checksum(text: str) -> str:
    return str(zlib.crc32(text.encode()))
