"""A network exported by jnn. It needs only NumPy, and calculates in float64.

`predict(x)` gives values or labels, and `predict_proba(x)` the probabilities of `CLASSES`.
`x` is a list of rows or an array, in the order of `COLUMNS`; or a frame or a dict of columns,
which are matched by name. None, NaN and blank text are missing values.
"""

import datetime
from typing import Any

import numpy as np

BLOCK = 4096  # Rows at a time, so that memory does not grow with their number.

ACTIVATIONS = {
    "linear": lambda n: n,
    "sigmoid": lambda n: np.exp(-np.logaddexp(0, -n)),
    "symmetric_sigmoid": lambda n: np.tanh(n / 2) / 2,
    "tanh": np.tanh,
    "gaussian": lambda n: np.exp(-n * n / 2),
    "sine": np.sin,
    "smooth_relu": lambda n: (n + np.hypot(n, 1)) / 2,
    "step": lambda n: 1.0 * (n >= 0),
    "hardlims": lambda n: 2.0 * (n >= 0) - 1,
    "satlin": lambda n: n.clip(0, 1),
    "satlins": lambda n: n.clip(-1, 1),
    "relu": lambda n: np.maximum(n, 0),
    "radbas": lambda n: np.exp(-n * n),
    "softmax": lambda n: np.exp(n - np.logaddexp.reduce(n, axis=1, keepdims=True)),
    "compet": lambda n: 1.0 * (np.arange(n.shape[1]) == n.argmax(axis=1)[:, None]),
}


def predict(x: Any) -> np.ndarray:
    """Values in the target's units, or labels."""
    outputs = _outputs(x)
    if CLASSES is None:
        scaled = outputs * TARGETS["spread"] + TARGETS["offset"]
        values = np.where(np.isnan(TARGETS["constant"]), scaled, TARGETS["constant"])
        if TARGETS["log"]:
            values = np.exp(np.minimum(values, np.log(np.finfo(float).max) - 1))
    else:
        index = outputs.argmax(axis=1) if TARGETS["exclusive"] else (outputs > 0.5).astype(int)
        if TARGETS["one_hot"]:
            index = np.eye(outputs.shape[1], dtype=int)[index]
        values = CLASSES[index]
    return values.reshape(len(outputs), *TARGETS["shape"])


def predict_proba(x: Any) -> np.ndarray:
    """The probability of each class, or of each column of the target being on."""
    if CLASSES is None:
        raise ValueError("This is a regression, and has no classes.")
    outputs, power = _outputs(x), TARGETS["sharpness"]
    if TARGETS["exclusive"]:
        raised = np.maximum(outputs, 1e-100) ** power
        return raised / raised.sum(axis=1, keepdims=True)
    on = outputs**power / (outputs**power + np.maximum(1 - outputs, 0) ** power)
    return np.hstack([1 - on, on]) if on.shape[1] == 1 else on


def _outputs(x: Any) -> np.ndarray:
    table = np.column_stack(
        [_read(*column) for column in zip(_split(x), COLUMNS, KINDS, strict=True)]
    )
    blocks = (_encode(table[row : row + BLOCK]) for row in range(0, max(len(table), 1), BLOCK))
    return np.concatenate([sum(_run(inputs, **member) for member in MEMBERS) for inputs in blocks])


def _run(inputs: np.ndarray, share: float, ramps: dict, layers: list[dict]) -> np.ndarray:
    """One network's part of the outputs. Each layer reads a run of the features before it."""
    rise = (inputs[:, ramps["inputs"]] - ramps["low"]) / (ramps["high"] - ramps["low"])
    fixed = np.hstack([inputs, ramps["height"] * rise.clip(0, 1) - ramps["mean"]])
    end = fixed.shape[1]
    features = np.empty((len(inputs), end + sum(len(layer["bias"]) for layer in layers)), order="F")
    features[:, :end] = fixed
    for layer in layers:
        units, sources = layer["weights"].shape
        net = features[:, layer["first"] :][:, :sources] @ layer["weights"].T + layer["bias"]
        features[:, end : end + units] = ACTIVATIONS[layer["activation"]](net)
        end += units
    return share * features[:, -len(layers[-1]["bias"]) :]


def _encode(table: np.ndarray) -> np.ndarray:
    """The scaled inputs: numbers and times, the times' cycles, and marks of categories and gaps."""
    tails, cycles, marks, scaler = (INPUTS[part] for part in ("tails", "cycles", "marks", "scaler"))
    values = table[:, INPUTS["measured"]]
    values = np.where(np.isnan(values), INPUTS["typical"], values)
    heavy = tails["columns"]
    values[:, heavy] = np.arcsinh((values[:, heavy] - tails["centre"]) / tails["width"])
    angles = 2 * np.pi * (table[:, cycles["columns"]] / cycles["periods"] % 1)
    waves = np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)]))
    cells = table[:, marks["columns"]]
    on = (cells == marks["codes"]) | (np.isnan(cells) & np.isnan(marks["codes"]))
    with np.errstate(over="ignore"):
        scaled = (np.hstack([values, waves, on]) - scaler["offset"]) / scaler["spread"]
    return scaled.clip(-INPUTS["reach"], INPUTS["reach"])


def _split(x: Any) -> list[np.ndarray]:
    """The columns of `x`, in the order of `COLUMNS`."""
    if isinstance(x, dict) or hasattr(x, "columns"):
        keys = list(getattr(x, "columns", x))
        if INPUTS["named"] and (names := list(map(str, keys))) != COLUMNS:
            if unclear := [name for name in COLUMNS if names.count(name) != 1]:
                raise ValueError(f"x needs exactly one column for each of {unclear}.")
            keys = [keys[names.index(name)] for name in COLUMNS]
        repeats = len(set(keys)) < len(keys)
        columns = list(np.asarray(x).T) if repeats else [_cells(x[key]) for key in keys]
    elif (cells := _cells(x)).ndim == 2:
        columns = list(cells.T)
    else:
        raise ValueError(f"x must be (rows, columns), not of shape {cells.shape}.")
    if len(columns) != len(COLUMNS):
        raise ValueError(f"The network takes {len(COLUMNS)} columns, but x has {len(columns)}.")
    return columns


def _cells(x: Any) -> np.ndarray:
    # Left to itself, NumPy would turn the numbers in a list with any text into text too.
    return np.array(x, object if isinstance(x, list | tuple) else None, ndmin=1)


def _read(cells: np.ndarray, name: Any, kind: dict) -> np.ndarray:
    """A column as numbers, seconds since 1970, or places among the levels; NaN where missing."""
    if kind["name"] == "number" and cells.dtype.kind in "biuf":
        numbers = cells.astype(float)
    else:
        numbers, codes = np.full(len(cells), np.nan), {v: i for i, v in enumerate(kind["levels"])}
        read = {"number": _number, "time": _seconds}.get(kind["name"])
        for row, cell in enumerate(cells):
            try:
                if not _is_missing(cell):
                    numbers[row] = read(cell) if read else codes.get(_level(cell), -1)
            except (TypeError, ValueError):
                raise ValueError(
                    f"x has {str(cell)!r}, which is not a {kind['name']}, in column {name!r}, "
                    f"row {row}."
                ) from None
    if np.isinf(numbers).any():
        row = np.isinf(numbers).argmax()
        raise ValueError(f"x has an infinite value in column {name!r}, row {row}.")
    return numbers


def _is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def _level(cell: Any) -> str:
    whole = isinstance(cell, float | np.floating) and float(cell).is_integer()
    return str(int(cell) if whole else cell).strip()


def _number(cell: Any) -> float:
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return float(cell / np.timedelta64(1, "s"))
    text = str(cell).strip()
    return float(text == "True" if text in ("True", "False") else cell)


def _seconds(cell: Any) -> float:
    """A time without a zone counts as UTC."""
    if isinstance(cell, np.datetime64):
        return _number(cell - np.datetime64(0, "s"))
    if not isinstance(cell, str | datetime.date):
        raise TypeError
    time = datetime.datetime.fromisoformat(str(cell).strip())
    return time.replace(tzinfo=time.tzinfo or datetime.UTC).timestamp()


# The fitted model.
COLUMNS: list[Any] = []
CLASSES: np.ndarray | None = None
KINDS: list[dict] = []
INPUTS: dict[str, Any] = {}
TARGETS: dict[str, Any] = {}
MEMBERS: list[dict] = []
