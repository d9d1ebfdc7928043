"""The JSON file of results: for each benchmark, its rows and what they were measured on."""

import dataclasses
import json
import platform
import re
from importlib import metadata
from pathlib import Path

import jax

from benchmarks.measure import Row
from jnn.runtime.devices import core_count

PACKAGES = ("jax", "numpy", "pandas", "scikit-learn", "statsmodels", "torch", "catboost", "evosax")


@dataclasses.dataclass
class Result:
    """One run of one benchmark."""

    hardware: str
    versions: dict[str, str]
    rows: list[Row]


def hardware() -> str:
    """The processor, after the accelerators if JAX uses any."""
    about = Path("/proc/cpuinfo")
    named = about.exists() and re.search(r"model name\s*: (.*)", about.read_text())
    cpu = f"{core_count()} cores of {named[1] if named else platform.machine()}"
    first, count = jax.devices()[0], jax.device_count()
    return cpu if first.platform == "cpu" else f"{count} {first.device_kind} and {cpu}"


def versions() -> dict[str, str]:
    """Python's, and those of the libraries and peers that are installed."""
    installed = {package.name: package.version for package in metadata.distributions()}
    found = {name: installed[name] for name in PACKAGES if name in installed}
    return {"python": platform.python_version(), **found}


def read(path: Path) -> dict[str, Result]:
    """The results in a file, by benchmark."""
    return {
        name: Result(**entry | {"rows": [Row(**row) for row in entry["rows"]]})
        for name, entry in json.loads(path.read_text("utf-8")).items()
    }


def merge(path: Path, new: dict[str, Result]) -> None:
    """Replace these benchmarks' results in a file, and keep the others'."""
    merged = (read(path) if path.exists() else {}) | new
    text = json.dumps(merged, default=dataclasses.asdict, indent=1, ensure_ascii=False)
    # A line for each row keeps diffs readable.
    path.write_text(re.sub(r"\n {4}|\n {3}(?=\})", " ", text) + "\n", "utf-8")
