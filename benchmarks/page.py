"""Write the tables of docs/benchmarks.md from benchmarks/results.json."""

import argparse
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks import results
from benchmarks.measure import markdown, seconds_text
from benchmarks.results import Result

RESULTS = Path(__file__).with_name("results.json")
PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"
RANKING, RANKED = "The worst ratios", 30
UNRANKED = ("accelerator", "accuracy_and_time")  # Their rows vary a device or a setting.


def ranking(known: dict[str, Result]) -> Iterator[str]:
    """A table of the tasks where jnn's slowest row gains least on the fastest peer."""
    entries = []
    for name in sorted(known.keys() - set(UNRANKED)):
        timed = (row for row in known[name].rows if row.warm)
        for task, group in itertools.groupby(timed, lambda row: row.task):
            rows = sorted(group, key=lambda row: row.warm)
            peers, ours = [r for r in rows if r.peer], [r for r in rows if not r.peer]
            if peers and ours:
                both = [f"{row.system}: {seconds_text(row.warm)}" for row in (ours[-1], peers[0])]
                entries.append((peers[0].warm / ours[-1].warm, f"[{name}](#{name})", task, *both))
    yield "| Ratio | Benchmark | Task | jnn | Fastest peer |"
    yield "|---|---|---|---|---|"
    for ratio, *cells in sorted(entries)[:RANKED]:
        yield f"| {ratio:.3g} | {' | '.join(cells)} |"
    ratios = [entry[0] for entry in entries]
    yield (
        f"\nOf {len(ratios)} tasks with a timed peer, {sum(r < 1 for r in ratios)} are below 1 and "
        f"{sum(r >= 2 for r in ratios)} reach 2."
    )


def table(result: Result) -> Iterator[str]:
    """A benchmark's rows, and what they were measured on."""
    yield from markdown(result.rows, any(row.warm for row in result.rows))
    yield f"\nOn {result.hardware}, with JAX {result.versions['jax']}."


def rewritten(page: str, known: dict[str, Result]) -> str:
    """The page with new tables. Each section keeps the prose before its table."""
    opening, *parts = re.split(r"^## (.*)\n", page, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    tables = {RANKING: ranking(known)} | {name: table(result) for name, result in known.items()}
    for heading, lines in tables.items():
        prose = sections.get(heading, "").split("\n|")[0].strip()
        sections[heading] = f"{prose}\n\n" + "\n".join(lines)
    return opening + "\n".join(f"## {name}\n\n{text.strip()}\n" for name, text in sections.items())


def main() -> None:
    """Merge any other results first."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.page", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="results from elsewhere, to merge in")
    for file in parser.parse_args().files:
        results.merge(RESULTS, results.read(file))
    PAGE.write_text(rewritten(PAGE.read_text("utf-8"), results.read(RESULTS)), "utf-8")


if __name__ == "__main__":
    main()
