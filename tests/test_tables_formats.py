"""Workbooks, Parquet, FANN and PROBEN1 files."""

import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from jnn.tables import read, workbook


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "load": [1.234, 2.125, np.nan, 1 / 3],
            "count": [1.0, 20, 300, 4],
            "rock": ["sand", "007", "sand", "007"],
            "day": pd.to_datetime(
                ["2024-01-02", "2024-02-03", "2024-03-04 10:30", None], format="ISO8601"
            ),
        }
    )


def assert_same(table, frame):
    pd.testing.assert_frame_equal(
        table.frame.astype({"rock": object}).reset_index(drop=True), frame, check_dtype=False
    )


def book(path, rows, **cells):
    made = openpyxl.Workbook()
    for row in rows:
        made.active.append(row)
    for place, value in cells.items():
        made.active[place] = value
    made.save(path)
    return path


@pytest.mark.parametrize(("down", "across"), [(0, 0), (3, 0), (2, 2)])
def test_a_workbook_among_other_sheets(tmp_path, frame, down, across):
    with pd.ExcelWriter(path := tmp_path / "t.XLSX", engine="openpyxl") as writer:
        pd.DataFrame({"about": ["Made in", 2024]}).to_excel(writer, sheet_name="Notes", index=False)
        frame.to_excel(writer, sheet_name="Data", index=False, startrow=down, startcol=across)
    table = read(path)
    assert_same(table, frame)
    assert table.frame.index[0] == down + 2
    assert "'Notes'" in repr(table)
    with pytest.raises(ValueError, match="no sheet 'x'"):
        read(path, sheet="x")
    with pytest.raises(ValueError, match="--encoding does not apply"):
        read(path, encoding="cp1252")


def test_stored_numbers_keep_their_value_beside_typed_ones(tmp_path):
    rows = [["Run 4"], [], ["a", "t"], ["mm", "h"], [1.234, datetime.time(1, 30)]]
    rows += [["2,5", datetime.time(2)], [-999, None], ["#DIV/0!", datetime.time(3)]]
    table = read(book(tmp_path / "t.xlsx", rows))
    np.testing.assert_array_equal(table.frame["a"], [1.234, 2.5, np.nan, np.nan])
    assert table.frame["t"].iloc[0] == pd.Timestamp("1970-01-01 01:30")


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    made = openpyxl.Workbook()
    for row in [["well", "y"], ["north", 1], [None, 2], ["south", 7], [None, 5]]:
        made.active.append([None, *row])
    made.active.merge_cells("B2:B3")
    made.save(tmp_path / "t.xlsx")
    found = read(tmp_path / "t.xlsx").frame["well"].tolist()
    np.testing.assert_equal(found, ["north", "north", "south", np.nan])


def test_a_workbooks_faults_are_named(tmp_path):
    rows, path = [["a", "b"], [1, 2], [3, 4]], tmp_path / "t.xlsx"
    with pytest.raises(ValueError, match="'b' has '5 kg' in row 4"):
        read(book(path, [*rows, [4, "5 kg"]]))
    assert "B3 have no saved result" in repr(read(book(path, rows, B3="=A3*2")))
    with pytest.raises(ValueError, match="row 1,048,576 and column 16,384"):
        read(book(path, rows, XFD1048576=1))
    with pytest.raises(ValueError, match="empty"):
        read(book(path, []))
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ValueError, match="not a workbook"):
        read(path)


def test_an_archive_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    path = book(tmp_path / "t.xlsx", [["a"], [1]])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", b" " * 10**6)
    monkeypatch.setattr(workbook, "MAX_BYTES", 10**6)
    with pytest.raises(ValueError, match="when unpacked"):
        read(path)


def test_parquet(tmp_path, frame):
    path = tmp_path / "t.parquet"
    frame.set_axis([9, 4, 7, 1]).assign(lists=[[1]] * 4).to_parquet(path)
    assert_same(read(path), frame)
    odd = {
        "zone": pd.Categorical(["1", "2"]),
        "gr": [-999, 5],
        "wait": pd.to_timedelta([1, 2], "m"),
    }
    pd.DataFrame(odd).to_parquet(path)
    expected = {"zone": ["1", "2"], "gr": [np.nan, 5], "wait": [60, 120]}
    np.testing.assert_equal(read(path).frame.to_dict("list"), expected)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match="not a Parquet file"):
        read(path)


def test_fann(tmp_path):
    (path := tmp_path / "xor.train").write_text("2 2 1\n-1 1.125\n1\n1 1 \n-1\n")
    table = read(path)
    assert table.frame.to_dict("list") == {"x1": [-1, 1], "x2": [1.125, 1], "y1": [1, -1]}
    assert (table.schema.targets, table.frame.index.tolist()) == (("y1",), [2, 4])
    path.write_text("3 2 1\n-1 1\n1\n")
    with pytest.raises(ValueError, match="3 numbers and not 9"):
        read(path)


def test_proben1(tmp_path):
    (path := tmp_path / "t.dt").write_text(
        "bool_in=0\nreal_in=1\nbool_out=2\nreal_out=0\ntraining_examples=1\n"
        "validation_examples=1\ntest_examples=1\n0.1 1 0\n0.2 0 1\n0.3 0 1\n"
    )
    assert read(path).frame.to_dict("list") == {"x1": [0.1, 0.2, 0.3], "class": ["1", "2", "2"]}
