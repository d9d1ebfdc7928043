"""The benchmark command, and the page that is written from its results."""

import dataclasses
import sys

from benchmarks import __main__ as command
from benchmarks import _features, grid, page, results
from benchmarks.measure import Row


def result(*rows):
    return results.Result("an abacus", {"jax": "1.0"}, list(rows))


def test_the_page_is_written_from_the_results():
    text, known = page.PAGE.read_text("utf-8"), results.read(page.RESULTS)
    assert page.rewritten(text, known) == text, "Run python -m benchmarks.page."
    assert known.keys() <= command.discover().keys()
    known["spirals"].rows[0].warm *= 2
    assert page.rewritten(text, known) != text


def test_a_task_ranks_by_its_slowest_row_and_its_fastest_peer():
    rows = [Row("a", "fast", "", 1), Row("a", "slow", "", 4), Row("b", "only", "", 10)]
    rows[2:2] = [Row("a", "near", "", 2, peer=True), Row("a", "far", "", 9, peer=True)]
    rows += [Row("b", "other", "", 1, peer=True), Row("c", "alone", "", 99)]
    assert list(page.ranking({"x": result(*rows)}))[2:-1] == [
        "| 0.1 | [x](#x) | b | only: 10 s | other: 1 s |",
        "| 0.5 | [x](#x) | a | slow: 4 s | near: 2 s |",
    ]


def test_a_run_replaces_its_own_results_and_reports_what_is_missing(tmp_path, monkeypatch):
    path, other = tmp_path / "results.json", result(Row("µ", "b", "c", 0.5))
    results.merge(path, {"other": other, "alice": other})
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    monkeypatch.setattr(sys, "argv", ["benchmarks", "alic*", "--json", str(path)])
    command.main()
    known = results.read(path)
    assert known["other"] == other
    assert [row.quality for row in known["alice"].rows] == [
        "missing: sequences/alice.txt (pass --data)"
    ]


def test_the_grid_draws_new_data_for_every_call_and_survives_an_absent_peer(monkeypatch):
    seen = []

    def absent(x, y):
        """Nobody"""
        import no_such_peer  # noqa: F401

    calls = {"host": lambda x, y: seen.append(x.tobytes())}
    feature = _features.Feature("Look", _features.values, calls, (absent,))
    monkeypatch.setattr(grid, "SIZES", (10, 20))
    rows = [dataclasses.astuple(row) for row in grid._benchmark("x", lambda: [feature])(None)]
    assert len(seen) == len(set(seen)) >= 4
    assert rows[3][:3] == ("Look, 20 rows", "Nobody", "missing: No module named 'no_such_peer'")
