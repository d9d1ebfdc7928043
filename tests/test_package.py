"""The package as a whole: its imports and its manual."""

import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
    if "```python" in page.read_text()
]


def python(script):
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)


def test_imports_run_one_way():
    python(
        "from importlinter.cli import lint_imports; raise SystemExit(lint_imports(no_cache=True))"
    )


def test_the_help_text_loads_no_jax():
    python("import sys, jnn.cli; jnn.cli.build_parser(); assert 'jax' not in sys.modules")


def test_importing_everything_starts_no_back_end_and_changes_no_setting():
    python(
        "import jax; before = dict(jax.config.values)\n"
        "from jnn import *\n"
        "assert {name: jax.config.values[name] for name in before} == before\n"
        "jax.config.update('jax_num_cpu_devices', 3)\n"  # This raises once a back end runs.
        "assert len(jax.devices('cpu')) == 3"
    )


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_the_manuals_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    exec(compile("\n".join(examples), page.name, "exec"), {"__name__": "manual"})


@pytest.mark.parametrize("module", ["jnn", "jnn.cascade", "jnn.optim", "jnn.training"])
def test_the_reference_lists_every_public_name(module):
    section = (ROOT / "docs/api.md").read_text().split(f"## `{module}`\n")[1].split("\n## ")[0]
    assert [name for name in import_module(module).__all__ if f"`{name}`" not in section] == []


@pytest.mark.skipif(sys.platform != "linux", reason="The limit is Linux's.")
def test_a_fit_drops_compiled_programs_that_near_the_limit_on_memory_maps():
    python(
        "import jnn, numpy as np; from jnn.core import programs\n"
        "maps = lambda: len(open('/proc/self/maps').readlines())\n"
        "x = np.arange(30.0)[:, None]; fit = jnn.grow(x, x**2, members=1, max_units=2)\n"
        "before = maps(); programs.MOST_MAPS, programs._next_check = before - 200, 0\n"
        "assert abs(fit.predict(x) - x**2).max() < 100 and maps() < before - 200"
    )
