"""Tables in text files."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jnn.tables import Schema, content, delimited, limits, read, regular
from jnn.tables.options import Options
from jnn.tables.reading import Source

NAN = np.nan


@pytest.fixture(params=["small", "large"])
def table_of(tmp_path, request, monkeypatch):
    """Every case is also read in the way that large files are."""
    if request.param == "large":
        monkeypatch.setattr(regular, "LARGE", 0)
        monkeypatch.setattr(content, "_BLOCK", 7)

    def table_of(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(tmp_path / name, **options)

    return table_of


@pytest.fixture
def column_of(table_of):
    def column_of(cells, **options):
        rows = "".join(f"{7 * row % 5};{cell}\n" for row, cell in enumerate(cells))
        return table_of(f"n;v\n{rows}", **options).frame["v"]

    return column_of


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("a,b\n1.5,2\n3,-4.25", ""),
        ("\ufeffa;b\r\n1,5;2\r\n3;-4,25\r\n", "decimal mark is a comma"),
        ("a\tb\r1.5\t2\r3\t-4.25\r\r\r", ""),
        ("   a     b\n 1,5     2\n   3 -4,25\n", ""),
        ("# a b\n1.5 2\n3 -4.25\n", ""),
        ("# made today\n#a,b\n1.5,2\n# a pause\n3,-4.25\n", "remark"),
        ("Run 4, tensile, dry\n\na,b\n1.5,2\n3,-4.25\n", "title"),
        ("Operator,Ann\nSamples,2\n,\na,b\n1.5,2\n3,-4.25\n", "2 title lines"),
        ("Inputs,\na,b\n1.5,2\n3,-4.25\n", "title"),
        ("a,b\nm/s,°C\n1.5,2\n3,-4.25\n", "units in line 2"),
        ("a,b\n-,-\n1.5,2\n3,-4.25\n", "units in line 2"),
        ("Dry run\na\xa0b\n1.5 2\n3 -4.25\n", "title"),
        ("a,b\n[bar],-\n1.5,2\n3,-4.25\n", "units in line 2"),
        ("a,b\n1.5,2\n,\n  \n\n3,-4.25\n,\n", "3 blank rows, from line 3"),
        ('"a", "b"\n"1.5", "2"\n"3", "-4.25"\n', ""),
        ("a,b\n1.5,2,\n3,-4.25,\n", ""),
        ("a,b,\n1.5,2\n3,-4.25\n", ""),
        ("sep=|\na|b\n1.5|2\n3|-4.25\n", ""),
        (",a,b\n0,1.5,2\n1,3,-4.25\n", "numbers the rows"),
        ("a,b\n1.5,2\n3,-4.25\nEnd of report\n", "End of report"),
        ("a,b\n۱.۵,２\n+3,−4.25\n", ""),
    ],
)
def test_the_forms_of_one_table(table_of, text, note):
    table = table_of(text)
    assert table.frame.to_dict("list") == {"a": [1.5, 3], "b": [2, -4.25]}
    assert note in repr(table)
    table.frame.iloc[0, 0] = 0  # It is the caller's to change.


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 2.5\n3 4\n", {"1": [1, 3], "2": [2.5, 4]}),
        ("My data\n1,2.5,0\n3,4,0\n", {"1": [1, 3], "2": [2.5, 4], "3": [0, 0]}),
        ("sand,1\nshale,2\n", {"1": ["sand", "shale"], "2": [1, 2]}),
        ("dry mass\n1,5\n2,25\n", {"dry mass": [1.5, 2.25]}),
        ("v\n1\n\n3\n\n", {"v": [1, NAN, 3]}),
        ("flow rate  head\n1.5        2\n3          4\n", {"flow rate": [1.5, 3], "head": [2, 4]}),
        ("a,b,c\nNA,NA,3\n4,5,6\n", {"a": [NAN, 4], "b": [NAN, 5], "c": [3, 6]}),
        ("a,b\n#DIV/0!,1\n2,3\n", {"a": [NAN, 2], "b": [1, 3]}),
        ("400,410,y\n1.5,2,3\n4,5,6\n", {"400": [1.5, 4], "410": [2, 5], "y": [3, 6]}),
        ("0,1,2\n1.5,2,3\n4,5.5,6\n", {"0": [1.5, 4], "1": [2, 5.5], "2": [3, 6]}),
        ('a,b\n"x, y",1\n"p\nq",2\n', {"a": ["x, y", "p q"], "b": [1, 2]}),
        (
            "a,b\naverage,1\ngood,1\naverage,1\n",
            {"a": ["average", "good", "average"], "b": [1] * 3},
        ),
        ("tags,b\nx;y,1\np;q,2\n", {"tags": ["x;y", "p;q"], "b": [1, 2]}),
        ("a,b\nbig dog,red\nold cat,blue\n", {"a": ["big dog", "old cat"], "b": ["red", "blue"]}),
        ("a,b\n1.234,5\n2.500,6\n", {"a": [1.234, 2.5], "b": [5, 6]}),
        ("a;b\n1.234;5,5\n2.500;6\n", {"a": [1234, 2500], "b": [5.5, 6]}),
    ],
)
def test_which_rows_and_cells_are_data(table_of, text, expected):
    np.testing.assert_equal(table_of(text).frame.to_dict("list"), expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("x y\n1 0.5 2\n2 0.7 3\n", "header has 2 names, but line 2 has 3"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "line 4 has 3 cells"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "line 4 has 2 cells"),
        ("a,b\n1,2\n3,4\nRun two\n5,6\n7,8\n", "line 4 has 1 cell"),
        ('a,b\n1,x\n2,y\n3,z\n4,"x\n5,y\n', "Line 5.*quotes"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "header has 2 names, but line 2 has 4"),
        ("x,y\n1,2\n3,4,5\n5,6\n", "line 3 has 3 cells"),
        ("a,a\n1,2\n", "several columns named 'a'"),
        ("x,y\n2,5 kg\n3,6 kg\n", "'y' has '5 kg' in line 2"),
        ("x,y\n2,<0.1\n3,<0.1\n4,0.5\n", "'y' has '<0.1' in line 2"),
        ('t,y\n"a\nb",1\n\nc,2\nd,oops\ne,3\n', "'y' has 'oops' in line 6"),
        ("x,y\n1,2\n3,4\nx,y\n5,6\n", "'x' has 'x' in line 4"),
        ("x,y\n1,2\n3,inf\n", "'inf' in line 3"),
        ("a;b\n1.234;5\n2.500;6\n", "'1.234' in line 2.*ambiguous.*--decimal"),
        ('a,b\n"1,234",5\n"2,500",6\n', "ambiguous.*--decimal"),
        ("a;b\n1.5;5\n2,5;6\n3.5;7\n", "'2,5' in line 3.*decimal mark"),
        ("a;b\n5%;5\n6%;6\n7;7\n", "'7' in line 4"),
        ("a;b\n$5;5\n$6;6\n€7;7\n", "'€7' in line 4"),
        ("d,y\n01/02/2024,1\n03/04/2024,2\n", "line 2.*ambiguous.*--dates"),
        ("d,y\n2024-01-30,1\n2024-02-30,2\n", "'2024-02-30' in line 3"),
        ("id,x,y\nA,1,2\nB,3,4\nTotal,4,6\n", "Line 4.*sums"),
        ("x,y\n1,2\n3,4\n5,6\n7,8\n16,20\n", "Line 6.*sums"),
        ("é,y\n1,2\n".encode("cp1252"), "--encoding"),
        ("a,y\n1,2\n".encode("utf-16-le"), "--encoding"),
    ],
)
def test_what_is_not_certain_is_refused(table_of, content, cause):
    with pytest.raises(ValueError, match=cause):
        table_of(content)


def test_options_settle_what_a_file_cannot(table_of):
    def values(content, **options):
        return table_of(content, **options).frame.to_dict("list")

    assert values("a;b\n1.234;5\n", decimal=",")["a"] == [1234]
    assert values("a;b\n1.234;5\n", decimal=".")["a"] == [1.234]
    assert values("زمان\tb\n1\t2\n".encode("utf-16"), encoding="utf-16") == {"زمان": [1], "b": [2]}
    assert values("2020,2021\n1,2\n", header=1) == {"2020": [1], "2021": [2]}
    assert values("a,b\nc,d\n", header=0) == {"1": ["a", "c"], "2": ["b", "d"]}
    assert values("a:b\n1:2\n", separator=":") == {"a": [1], "b": [2]}
    assert values("a,B c,d\n1,2 kg,3\n", ignore="b_C,d") == {"a": [1]}
    assert values("a,b\n1.50,2\n", categories=["a"])["a"] == ["1.50"]
    with pytest.raises(ValueError, match="--sheet does not apply"):
        values("a,b\n1,2\n", sheet="x")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "1,23,456.5"], [1234.5, 12, 123456.5]),
        (["1.234,5", "1\u202f000", "2'000"], [1234.5, 1000, 2000]),
        (["(1.5)", "2.5-", "1.0D+02", ".5", "5."], [-1.5, -2.5, 100, 0.5, 5]),
        (["12,5 %", "50%"], [0.125, 0.5]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["-999", "2.5", "-999.2500", "-9999", "5000"], [NAN, 2.5, NAN, NAN, 5000]),
        (["-999", "-999", "-999"], [NAN] * 3),
        (["-1200", "-999", "-700", "30"], [-1200, -999, -700, 30]),
    ],
)
def test_spellings_of_numbers(column_of, cells, expected):
    np.testing.assert_array_equal(column_of(cells), expected)


def test_codes_for_gaps_can_be_named_or_kept(column_of):
    cells = ["-1.0", "lost", "3", "-999"]
    np.testing.assert_array_equal(column_of(cells, missing=[-1, "lost"]), [NAN, NAN, 3, NAN])
    assert column_of(["3", "-999"], keep_codes=True).tolist() == [3, -999]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M:%S",
        "%d-%b-%y",
        "%B %d, %Y",
        "%b %Y",
        "%Y-%m",
        "%Y-%m-%d %H:%M:%S-03:30",
    ],
)
def test_spellings_of_times_agree_with_strptime(column_of, form):
    start = datetime.datetime(1998, 12, 25, 0, 7, 9)
    cells = [(start + datetime.timedelta(hours=1003 * k)).strftime(form) for k in range(30)]
    expected = [datetime.datetime.strptime(c, form.replace("-03:30", "%z")) for c in cells]
    assert column_of(cells).tolist() == list(pd.to_datetime(expected, utc=True).tz_localize(None))


def test_labels(column_of):
    assert column_of(["Sand", "sand ", "sand", "ｓand"]).tolist() == ["sand"] * 4
    assert column_of(["AA", "Aa", "NA", "007"]).tolist() == ["AA", "Aa", "NA", "007"]
    assert column_of(["007", "012", "120"]).tolist() == ["007", "012", "120"]
    assert column_of(["1", "2", "-999", "NA"], categories="v").isna().tolist() == [0, 0, 1, 1]


def test_a_later_file_is_read_as_the_first_was(table_of):
    first = table_of(
        "Rock type;depth;load;day\n007;-1200;1,5;13/01/2024\n012;-700;lost;14/01/2024\n"
        "007;-900;3;15/01/2024\n012;-999;-999;16/01/2024\n",
        missing="lost",
    )
    like = Schema.from_json(first.schema.to_json())
    assert like == first.schema
    later = table_of("LOAD;day;note;depth;rock_type\n1.234;01/02/2024;5 kg;-999;7\n", like=like)
    assert later.frame.iloc[0].tolist() == ["007", -999, 1234, pd.Timestamp("2024-02-01")]
    gaps = table_of("load,day,depth,rock type\n-999,,lost,NA\n", like=like)
    assert gaps.frame.isna().to_numpy().tolist() == [[True] * 4]
    with pytest.raises(ValueError, match="ambiguous"):  # Another separator, so another program.
        table_of("load\tday\tdepth\trock type\n1.234\t\t5\t7\n", like=like)


def test_columns_without_names_match_only_by_a_clear_count(table_of):
    like = table_of("1 2.5 3\n4 5.5 6\n").schema._replace(targets=("1",))
    like = like._replace(rules=like.among(like.inputs))
    for text in ("7 8 9\n", "8 9\n"):
        assert table_of(text, like=like).frame.to_dict("list") == {"2": [8], "3": [9]}
    with pytest.raises(ValueError, match="needs 2 or 3"):
        table_of("1 2 3 4\n", like=like)


@pytest.mark.parametrize("seed", range(30))
def test_random_tables_come_back(table_of, seed):
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    rows, width = random.integers(6, 400), random.integers(2, 6)
    numbers = (random.normal(size=(rows, width)) * 10.0 ** random.integers(0, 3, width)).round(2)
    numbers = np.abs(numbers) * pick(1, 1000) + 0.25
    frame = pd.DataFrame(numbers.round(2), columns=[f"c{k}" for k in range(width)])
    frame = frame.mask(random.random(frame.shape) < 0.05)
    frame["rock"] = random.choice(["sand", "shale", "Öl"], rows)
    separator, mark, gap = pick(",", ";", "\t", "   "), pick(".", ","), pick("NA", "-999", "")
    gap = gap or ("?" if separator == "   " else "")
    signs, form = str.maketrans(".,", ",." if mark == "," else ".,"), pick("{:.2f}", "{:,.2f}")
    quote_all, padding = pick(False, True), pick("", " ") * (separator != "   ")

    def line(cells):
        cells = (f'"{cell}"' if quote_all or separator in cell else cell for cell in cells)
        return (separator + padding).join(cells)

    def spelled(cell):
        if isinstance(cell, str):
            return cell
        return gap if np.isnan(cell) else form.format(cell).translate(signs)

    body = [line(map(spelled, row)) for row in frame.itertuples(index=False)]
    body.insert(random.integers(rows), "")
    titles = pick([], ["Run 4"], ["Exported: today", "By Ann, lab 2", ""])
    units = pick([], [line(["mm"] * width + ["-"])])
    text = pick("\n", "\r\n", "\r").join([*titles, line(frame.columns), *units, *body])
    found = table_of(pick("", "\ufeff") + text + pick("", "\n")).frame
    np.testing.assert_equal(found.to_dict("list"), frame.to_dict("list"))


def test_what_comes_long_after_the_first_rows_is_still_seen(table_of):
    start = "a;b\n" + "1;2\n5;3\n" * 200
    assert table_of(start + "NA;NA\n").frame.iloc[-1].isna().all()
    assert table_of(start + "2,5;1\n").frame["a"].iloc[-1] == 2.5
    for cell, cause in {"1.234": "ambiguous", "oops": "not a finite number"}.items():
        with pytest.raises(ValueError, match=f"line 402, which is {cause}"):
            table_of(f"{start}{cell};1\n")


def test_limits(table_of, tmp_path, monkeypatch):
    with (tmp_path / "sparse.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="bytes, over the limit"):
        read(tmp_path / "sparse.csv")
    with pytest.raises(ValueError, match="columns, over the limit"):
        table_of("1," * limits.MAX_COLUMNS + "1\n")
    with pytest.raises(ValueError, match="over the limit"):
        table_of("x" * (delimited._HEAD_BYTES + 1))
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    with pytest.raises(ValueError, match="3 rows, over the limit"):
        table_of("a\n1\n2\n3\n")


LINES = ["1.5,2,x"] * 6 + ["# a, note", " #", "#N/A", "Source: us", "", "3,4", "5", "#,6,y", ",,"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(LINES), max_size=6), st.sampled_from(["\n", "\r\n", "\r"]))
def test_cutting_remarks_out_reads_as_going_line_by_line_does(tmp_path_factory, lines, end):
    path = tmp_path_factory.getbasetemp() / "remarks.csv"
    path.write_bytes(end.join(["a,b,c", *["7,1,x", "-2,9,y"] * 6, *lines]).encode())

    def outcome():
        try:
            table = read(path)
        except ValueError as error:
            return str(error)
        return table.frame.to_csv(), table.notes

    quick = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "split_regular", lambda *arguments: None)
        assert outcome() == quick


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_remarks_do_not_send_a_file_the_slow_way(table_of, monkeypatch, end):
    monkeypatch.delattr(delimited, "split_any")
    table = table_of(end.join(["a,b", "1,5", "# later", "3,2", "4,1", "7,7", "", "Source: us"]))
    assert table.frame["a"].to_dict() == {2: 1, 4: 3, 5: 4, 6: 7}
    assert "2 remarks, from line 3" in table.notes[0]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("row", "lines"), [("", [2, 4]), (",", [2, 4]), ("NA,NA", [2, 3, 4])])
def test_a_blank_row_is_skipped_and_a_row_of_gaps_kept(table_of, row, lines, end):
    frame = table_of(end.join(["a,b", "1.5,2", row, "3,4.25"])).frame
    assert frame.index.tolist() == lines
    assert frame.dropna().to_numpy().tolist() == [[1.5, 2], [3, 4.25]]


def test_numbers_stay_parsed_around_blank_rows_and_remarks(tmp_path, monkeypatch):
    monkeypatch.setattr(regular, "LARGE", 0)
    (tmp_path / "t").write_text('a,b\n1.5,"p"\n\n# a pause\n3.5,"q"\nThe end\n')
    grid = Source(tmp_path / "t", Options()).grid
    assert grid.columns[0].numbers.tolist() == [1.5, 3.5]
    assert (grid.text("a").to_pylist(), grid.lines.tolist()) == (["1.5", "3.5"], [2, 5])


def test_aligned_lines_may_be_indented_after_a_carriage_return(table_of):
    assert table_of("a b\r1 2\r3 4\r  #note\r5 6").frame["a"].tolist() == [1, 3, 5]
