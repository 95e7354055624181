"""Files that could be misread without a sign: each gives the right table, or names the cause."""

import io
import uuid
import warnings
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from pyarrow import parquet

import brisknet as bn
from brisknet.model.arrow import words_of

QUICK = ("--quick", "--max-iter", 30, "--hidden", 4, "--test-fraction", 0)
PLAIN = {"a": [1, 3, 5], "b": [2, 4, 6]}
BODY = "a,b\n1,2\n3,4\n5,6\n"
pytestmark = pytest.mark.usefixtures("run")


def table_of(text, **options):
    Path("t").write_text(text, "utf-8")
    return bn.read_table("t", **options).to_pydict()


def write(header, row, count=60, name="t.csv"):
    Path(name).write_text("\n".join([header, *map(row, range(count))]) + "\n", "utf-8")


@pytest.mark.parametrize(
    "text",
    [
        "Growth,\n" + BODY,
        "# by Ann, Bob\n" + BODY,
        "2024\n" + BODY,
        "sep=;\n" + BODY.replace(",", ";"),
        BODY + "Total,12\nSource: us,\n",
        BODY.rstrip() + "\x1a",
    ],
)
def test_notes_around_a_table_of_two_columns(text):
    assert table_of(text) == PLAIN


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("Exported on Jan 5, 2024\nx,z,y\n1,2,3\n4,5,6\n", {"x": 1, "z": 2, "y": 3}),
        ("Author:,Bob,\n\nx,z,y\n1,2,3\n4,5,6\n", {"x": 1, "z": 2, "y": 3}),
        ("leaf size  y\n1.5  2\n2.5  3\n3.5  4\n", {"leaf size": 1.5, "y": 2}),
        ("land,2019,2020\nFR,1,2\nDE,3,4\n", {"land": "FR", "2019": 1, "2020": 2}),
        (
            "Ann,0.27,rare\n" + "".join(f"n{n},0.1,b\n" for n in range(9)),
            {"column1": "Ann", "column2": 0.27, "column3": "rare"},
        ),
        ('note\tx\n"\t1\nok\t2\n"\t3\n', {"note": '"', "x": 1}),
        ('"x","y"\n"7",5,6\n"2",7,8\n', {"column1": 7, "x": 5, "y": 6}),
        (
            "id,x\n1234567890123456789,1\n1234567890123456788,2\n",
            {"id": "1234567890123456789", "x": 1},
        ),
        ("r,x\nNA,1\nEU,2\n", {"r": "NA", "x": 1}),
        ("a;y\n1.234;0.5\n999;2\n", {"a": 1.234, "y": 0.5}),
        (
            "d,t\n1/15/2024 3:00\u202fPM -01:30,45:10:00\n",
            {"d": datetime(2024, 1, 15, 16, 30), "t": 162_600},
        ),
    ],
)
def test_the_first_row(text, first):
    assert {name: column[0] for name, column in table_of(text).items()} == first


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,z\n850,2,100\n1200,3,200\n", "line 2 has more"),
        (
            "city  pop  y\nNew York  8.1  a\nSan Diego  1.4  b\nLas Vegas  0.6  a\n",
            "line 2 has more",
        ),
        ("a;y\n1.234;1\n2.500;2\n999;3\n", "decimals or thousands"),
        ('a,y\nb,0\n",1\nc,2\nd,3\n",4\ne,5\n', "line 3 has a quote that takes in 4 whole rows"),
        ("d,y\n23-01-15,1\n23-01-16,2\n23-01-17,3\n", "whether the year comes first"),
        ("d,y\n15/03/66,1\n16/03/71,2\n", "in which century"),
    ],
)
def test_what_is_unclear_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        table_of(text)


def test_a_unit_is_remembered(run):
    write("m,z,y", lambda n: f"{n * 3.5}g,{n % 3},{n * 0.3}")
    assert "without its unit, 'g'" in run("train", "t.csv", *QUICK).err
    with pytest.warns(UserWarning, match="without its unit"):
        assert bn.read_table("t.csv").field("m").metadata == {b"unit": b"g"}
    found = []
    for cell in ("20", "20g", "20 g"):
        write("M,z", lambda n, cell=cell: f"{cell},1", 1, "p.csv")
        found.append(run("predict", "t.brisk", "p.csv"))
    assert len({(each.out, each.err) for each in found}) == 1
    write("M,z", lambda n: "20 kg,1", 1, "p.csv")
    assert "is in 'kg', but was in 'g'" in run("predict", "t.brisk", "p.csv", status=1).err


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["1", "+1", "1.00e+00", "-1"], [-1, 1]),
        (["+1", "-1"], ["+1", "-1"]),
        (["0", "1", "-", "None"], [0, 1]),
        (["1,0", "2,0"], [1, 2]),
        (["01", "02"], ["01", "02"]),
        (["EU", "NA", "SA"], ["EU", "NA", "SA"]),
    ],
)
def test_labels(cells, classes, run):
    write("x;y", lambda n: f"{n % 7};{cells[n % len(cells)]}")
    run("train", "t.csv", *QUICK)
    assert bn.load("t.brisk").classes_.tolist() == classes
    write("x;y", lambda n: f"{n};{cells[n]}", 2, "p.csv")
    result = run("evaluate", "t.brisk", "p.csv")
    assert "Scores on 2 rows" in result.out
    assert not result.err


def test_what_a_model_knows_finds_the_header_or_its_absence(run):
    write("# x,z,c,2021", lambda n: f"{n % 7},{n % 5},{('red', 'blue')[n % 2]},{n * 0.3}")
    run("train", "t.csv", "--target", "2021", "--drop", "z", *QUICK)
    outs = set()
    for text in ("x,c\n1,red\n", "1,red\n", "x,c,,,,\n1,red,a,b,c,d\n"):
        Path("p.csv").write_text(text)
        outs.add(run("predict", "t.brisk", "p.csv").out)
    assert len(outs) == 1


def test_pandas_s_index_is_neither_the_target_nor_an_input(run):
    frame = pd.DataFrame({"x": np.arange(100) % 7, "y": np.arange(100) // 50})
    frame = frame.sample(frac=0.8, random_state=0)
    for save in (frame.to_parquet, frame.to_csv):
        save("t")
        run("train", "t", *QUICK)
        model = bn.load("t.brisk")
        assert (model.feature_names_in_.tolist(), model.classes_.tolist()) == (["x"], [0, 1])


def test_declared_types_of_other_kinds():
    key = uuid.UUID(int=5)
    parquet.write_table(pa.table({"u": pa.array([key.bytes], pa.uuid())}), file := io.BytesIO())
    Path("t").write_bytes(file.getvalue())
    assert bn.read_table("t").to_pydict() == {"u": [str(key)]}
    head = '@relation r\n@attribute d date "dd/MM/yyyy"\n@attribute e date yyyyMMdd\n@data\n'
    day = datetime(2024, 2, 1)
    assert table_of(head + "01/02/2024,20240201\n") == {"d": [day], "e": [day]}


@pytest.mark.parametrize("missing", [{-999}, "-999.0"])
def test_missing_codes_take_the_forms_that_the_estimators_do(missing):
    table = table_of("a,b\n-999,x\n2.5,-999\n", missing=missing)
    assert (table["a"], table["b"]) == ([None, 2.5], ["x", None])


def test_a_missing_code_with_a_decimal_comma():
    assert table_of("a;y\n-99,9;1\n2,5;2\n", missing="-99,9")["a"] == [None, 2.5]


def test_targets_positions_are_not_taken_for_a_header(run):
    write("a,2,3", lambda n: f"{'ab'[n % 2]},{n * 0.3},{n * 0.7}")
    assert "61 rows" in run("train", "t.csv", "--target", 2, "--target", 3, *QUICK).out


def trained(run, *options, names=True):
    """On two columns of words. A model that was fitted on an array has no names."""
    frame = pd.DataFrame({"c": ["red", "blue", "grey"] * 20, "s": ["big", "small"] * 30})
    X = frame if names else frame.to_numpy()
    bn.save(bn.MLPRegressor(4, max_iter=9).fit(X, np.arange(60) % 6), "m")

    def predict(text, *more, status=0):
        Path("p.csv").write_text(text)
        return run("predict", "m", "p.csv", *options, *more, status=status)

    return predict


@pytest.mark.parametrize("names", [True, False])
@pytest.mark.parametrize("rows", ["Red,big\nblue,small\n", "red,huge\n" + "blue,small\n" * 9])
def test_a_first_row_of_the_model_s_levels_is_predicted(names, rows, run):
    predict = trained(run, names=names)
    assert predict(rows).out == predict("c,s\n" + rows).out
    assert len(predict(rows).out.split()) == rows.count("\n") + 1


def test_a_first_row_of_unknown_words_is_never_lost_silently(run):
    rows = "pink,huge\n" + "blue,small\n" * 9
    assert "see --no-header" in trained(run)(rows, status=1).err
    assert "'pink', 'huge', is taken as its header" in trained(run, names=False)(rows).err
    with pytest.warns(UserWarning, match="'red', 'big', is taken as its header"):
        table_of("red,big\nblue,small\n")
    with warnings.catch_warnings(action="error"):
        assert [*table_of("c,s\n" + "red,big\nblue,small\n" * 9)] == ["c", "s"]


def test_only_the_columns_in_use_need_names_of_their_own(run):
    predict, text = trained(run), "note,c,note,s\nx,red,y,big\n"
    assert predict(text).out == predict("c,s\nred,big\n").out
    assert "more than one column named 'note'" in predict(text, "--keep", "note", status=1).err
    assert "more than one column named 'c'" in predict("c,s,c\nred,big,blue\n", status=1).err
    write("n,x,n,y", lambda n: f"a,{n % 7},b,{n % 2}")
    assert "more than one column named 'n'" in run("train", "t.csv", *QUICK, status=1).err
    run("train", "t.csv", "--drop", "n", *QUICK)
    assert "60 rows" in run("evaluate", "t.brisk", "t.csv").out
    with pytest.raises(ValueError, match="more than one column named 'n'"):
        bn.read_table("t.csv")


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        ("1.2.24|15.2.24|10.10.24", datetime(2024, 2, 1)),
        ("1-2-24|1-15-24|3-4-24", datetime(2024, 1, 2)),
        ("1.2.24 8:30|13.2.24 9:00", datetime(2024, 2, 1, 8, 30)),
        ("Jan-24|Feb-24|Dec-23", datetime(2024, 1, 1)),
        ("Sept. 2024|March 2019", datetime(2024, 9, 1)),
        ("MAR '99|Dec 00", datetime(1999, 3, 1)),
        ("1.2.10|1.2.9|13.4.11", "1.2.10"),
        ("3.9.18|3.10.13|3.11.10|3.12.10", "3.9.18"),
        ("Jan-24|Jan-25|Jan-26", "Jan-24"),
        ("Jan-01|Jan-15|Feb-01|Feb-15|Mar-01", "Jan-01"),
        ("1.2.10|1.2.11|1.3.10|1.4.12|1.5.11", "1.2.10"),
        ("21.1.10|22.2.11|23.3.14", "21.1.10"),
        ("Jan 15|Feb 15|Mar 15", "Jan 15"),
        ("Lot-24|Lot-25", "Lot-24"),
    ],
)
def test_short_dates_and_their_lookalikes(cells, first):
    assert table_of("d,y\n" + cells.replace("|", ",1\n") + ",2\n")["d"][0] == first


@pytest.mark.parametrize(
    ("cells", "cause"),
    [("1.2.24|1.3.24|1.4.24", "day or the month"), ("Dec-68|Jan-69", "in which century")],
)
def test_short_dates_that_are_unclear(cells, cause):
    with pytest.raises(ValueError, match=cause):
        table_of("d,y\n" + cells.replace("|", ",1\n") + ",2\n")


def test_a_model_of_dates_reads_a_short_one_but_no_serial_number(run):
    write("d,x,y", lambda n: f"{n % 28 + 1}.{n % 12 + 1}.24,{n % 3},{n * 0.3}")
    run("train", "t.csv", *QUICK)

    def predict(cell, status=0):
        write("d,x", lambda n: f"{cell},1", 1, "p.csv")
        return run("predict", "t.brisk", "p.csv", status=status)

    assert predict("1.2.24").out == predict("Feb-24").out == predict("2024-02-01").out
    for serial in ("45323", "45323.5"):
        assert "serial number, format the cells as dates" in predict(serial, 1).err
    pd.DataFrame({"d": [datetime(2024, 2, 1), 45323], "x": 1}).to_excel("p.xlsx", index=False)
    assert "serial number" in run("predict", "t.brisk", "p.xlsx", status=1).err


def test_levels_that_the_reader_turns_into_dates_are_still_known():
    frame = pd.DataFrame({"d": pd.Categorical(["Jan-24", "Feb-24"] * 9), "x": 1})
    model = bn.MLPRegressor(4, max_iter=9).fit(frame, np.arange(18) % 2)
    frame.to_csv("t", index=False)
    assert model.predict(bn.read_table("t")).tolist() == model.predict(frame).tolist()


@pytest.mark.parametrize(
    "chunks",
    [
        [([2, 0, None, 1], ["a", "a", None, "unused"])],
        [([0], ["a", None]), ([0, 1], ["c", None])],
        [([*range(99)], [f"{letter}{n}" for n in range(99)]) for letter in "ab"],
    ],
)
def test_any_dictionary_of_arrow_s_gives_its_cells(chunks):
    parts = [pa.DictionaryArray.from_arrays(pa.array(i, pa.int8()), v) for i, v in chunks]
    words = words_of(column := pa.chunked_array(parts))
    assert [words.values[code] or None for code in words.codes] == column.to_pylist()
    assert len(words.values) == len({*column.to_pylist()})


@pytest.mark.filterwarnings("ignore:.*without its unit")
@pytest.mark.parametrize("is_search", [False, True])
def test_an_estimator_remembers_the_unit_of_a_table(is_search, run):
    write("m,z", lambda n: f"{n * 3.5} g,{n % 3}")
    write("M,z", lambda n: "20 kg,1", 1, "p.csv")
    model = bn.MLPRegressor(4, max_iter=5)
    model = bn.CrossStoppingSearch(model, {"alpha": [0.0]}, cv=2) if is_search else model
    bn.save(model.fit(table := bn.read_table("t.csv"), np.arange(60)), "m")
    assert len(model.predict(table)) == 60
    with pytest.raises(ValueError, match="is in 'kg', but was in 'g'"):
        model.predict(bn.read_table("p.csv"))
    with pytest.raises(ValueError, match="is in 'kg', but was in 'g'"):
        model.predict(bn.read_table("p.csv").to_batches()[0])
    pyarrow.parquet.write_table(bn.read_table("p.csv"), "p.parquet")
    with pytest.raises(ValueError, match="is in 'kg', but was in 'g'"):
        model.predict(bn.read_table("p.parquet"))
    for name in ("p.csv", "p.parquet"):
        assert "is in 'kg', but was in 'g'" in run("predict", "m", name, status=1).err


def test_a_record_batch_is_matched_by_name():
    table = pa.table({"a": np.arange(50.0), "b": np.arange(50.0) % 3})
    model = bn.MLPRegressor(4, max_iter=5).fit(table, table["a"])
    assert (model.predict(table.select(["b", "a"]).to_batches()[0]) == model.predict(table)).all()


@pytest.mark.parametrize("days", [(1, 2, 3, 15), (1, 2, 3)])
def test_levels_that_a_reader_turned_into_dates_are_found_or_refused(days):
    levels = [f"{day}.{month}.24" for day in days for month in (1, 2, 3)]
    write("v,z", lambda n: f"{levels[n % len(levels)]},1")
    text = bn.read_table("t.csv", categorical="v")
    model = bn.MLPRegressor(8, max_iter=20).fit(text, np.arange(60) % len(levels))
    times = bn.read_table("t.csv", date_order="dmy")
    if 15 in days:
        assert (model.predict(times) == model.predict(text)).all()
    else:
        with pytest.raises(ValueError, match="Read the column as categorical"):
            model.predict(times)


def test_a_dropped_column_does_not_decide_the_decimal_mark(run):
    rows = (f"{n % 3 + 1},{n % 5 + 1}\t1.{100 + n * 7}\t{n % 2}\n" for n in range(60))
    Path("t.tsv").write_text("tags\tdensity\ty\n" + "".join(rows))
    assert "1.1 to 1.513" in run("train", "t.tsv", "--drop", "tags", "--quick").out
