"""Table files of every format, against the frames that they were written from."""

import csv
import gzip
import io
import re
import sys
from datetime import datetime, time
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from conftest import EXAMPLES
from numpy.testing import assert_allclose, assert_array_equal

import brisknet as bn
from brisknet.files import delimited, streams

QUICK = ("--quick", "--max-iter", 5, "--hidden", 4, "--test-fraction", 0)
BIRDS = pd.read_csv(EXAMPLES / "penguins.csv").replace({"Dream": "Île des Rêves"})
pytestmark = pytest.mark.usefixtures("run")


def table_of(content, **options):
    Path("t").write_bytes(content.encode() if isinstance(content, str) else content)
    return bn.read_table("t", **options)


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([None if cell != cell else cell for cell in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def rows_of(frame):
    return [[*frame], *frame.to_numpy().tolist()]


def arff(frame):
    lines = ["% Birds", "@RELATION  three kinds", ""]
    for name, column in frame.items():
        levels = "{" + ", ".join(map(repr, map(str, column.dropna().unique()))) + "}"
        lines.append(f"@ATTRIBUTE\t{name}\t{'INTEGER' if column.dtype.kind in 'if' else levels}")
    rows = frame.to_csv(index=False, header=False, na_rep="?").replace(
        "Île des Rêves", "'Île des Rêves'"
    )
    return "\n".join([*lines, "@data", rows]).encode()


def aligned(frame):
    quoted = frame.replace({"Île des Rêves": '"Île des Rêves"'})
    return ("Three kinds of birds\n" + quoted.to_string(index=False, na_rep="?")).encode()


def text(**options):
    return BIRDS.to_csv(index=False, **options)


SAVED = {
    "workbook": lambda: workbook(birds=rows_of(BIRDS)),
    "titled workbook": lambda: workbook(
        notes=[["Counted in spring"], ["by boat"]],
        birds=[["Birds"], ["Exported", "today"], [], *rows_of(BIRDS), ["Total", 5, 5, 5, 5]],
    ),
    "parquet": lambda: BIRDS.to_parquet(row_group_size=50),
    "zipped parquet": lambda: gzip.compress(BIRDS.astype({"island": "category"}).to_parquet()),
    "arff": lambda: arff(BIRDS),
    "aligned": lambda: aligned(BIRDS),
    "Windows-1252": lambda: text(sep=";", decimal=",", lineterminator="\r\n").encode("cp1252"),
    "UTF-16": lambda: text(sep="\t", lineterminator="\r\n").encode("utf-16"),
    "old Mac": lambda: text(lineterminator="\r").encode(),
    "all quoted": lambda: text(quoting=csv.QUOTE_ALL).replace('","', '", "').encode(),
    "saved again": lambda: text(sep=";", decimal=",").replace("\n", ",,\n", 99).encode(),
    "trailing separators": lambda: text().replace("\n", ",\n").replace(",\n", "\n", 1).encode(),
    "comments": lambda: ("# a, b, c, d, e, f, g, h, i\nsep=,\n" + text() + "\n \n\x1a").encode(),
}


@pytest.mark.parametrize("block", [1 << 23, 4000])
@pytest.mark.parametrize("name", SAVED)
def test_every_form_gives_the_frame(name, block, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK", block)
    found = table_of(SAVED[name]()).to_pandas()
    assert [*found] == [*BIRDS]
    assert (
        found.astype(object).fillna("").to_numpy().tolist()
        == BIRDS.astype(object).fillna("").to_numpy().tolist()
    )


@pytest.mark.parametrize("name", ["workbook", "parquet", "arff", "aligned", "Windows-1252"])
def test_every_command_reads_it_from_a_file_or_a_pipe(name, run, monkeypatch):
    Path("clean.csv").write_bytes(text().encode())
    Path("other").write_bytes(content := SAVED[name]())
    for file in ("clean.csv", "other"):
        run("train", file, *QUICK)
    wanted = run("predict", "clean.brisk", "clean.csv", "--proba").out
    assert run("predict", "other.brisk", "other", "--proba").out == wanted
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
    assert run("predict", "clean.brisk", "-", "--proba").out == wanted
    assert "344 rows" in run("evaluate", "clean.brisk", "other").out
    assert "344 calibration rows" in run("quantize", "clean.brisk", "other").out
    run("consensus", "other", "--nodes", 3, "--max-rounds", 3, "--hidden", 2)


def test_the_estimators_take_the_table_as_they_take_the_frame():
    table, models = table_of(text()), []
    for X, y in (
        (table.drop_columns("species"), table["species"]),
        (BIRDS.iloc[:, :-1], BIRDS.species),
    ):
        models.append(bn.MLPClassifier(4, max_iter=5, random_state=0).fit(X, y))
    assert_array_equal(models[0].predict_proba(table), models[1].predict_proba(BIRDS))
    assert models[0].score(table, table["species"]) == models[1].score(BIRDS, BIRDS.species)


@pytest.mark.parametrize("seed", range(40))
def test_random_text_comes_back_through_any_blocks(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    parts = ["ab", "cd", "é", *rng.choice([",", ";", '"', "\n", " ", "\t", "'"], seed % 4)]
    rows = [
        [n, "x" + "".join(rng.choice(parts, 4)) + "y", rng.normal(), "z" + rng.choice(parts) + "z"]
        for n in range(300)
    ]
    style = {"delimiter": ",;\t|"[seed // 4 % 4], "lineterminator": ("\n", "\r\n")[seed % 2]}
    csv.writer(file := io.StringIO(), **style).writerows([["n", "words", "x", "last"], *rows])
    monkeypatch.setattr(streams, "BLOCK", int(rng.integers(500, 3000)))
    found = table_of(file.getvalue().encode(("utf-8", "utf-16")[seed % 3 == 0])).to_pydict()
    for own, wanted in zip(found.values(), zip(*rows, strict=True), strict=True):
        assert [str(x).split() for x in own] == [str(x).split() for x in wanted]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1.234,5|-2,5|3", [1234.5, -2.5, 3]),
        ("1,234.5|12,34,567|.5|5.", [1234.5, 1234567, 0.5, 5]),
        ("$1,200.50|($3.00)|-$4|7.25-", [1200.5, -3, -4, -7.25]),
        ("12,5 %|1 200,0 %|NA|#DIV/0!", [0.125, 12, None, None]),
        ("1,5e-3|\N{MINUS SIGN}2,25", [0.0015, -2.25]),
        ("3,5 kg|4 kg|?", [3.5, 4, None]),
        ("18.00.00|06.30.15|10.10.10", [64800, 23415, 36610]),
        ("6:30 PM|12:00 am", [66600, 0]),
        ("31.12.24|10.10.10", [datetime(2024, 12, 31), datetime(2010, 10, 10)]),
        ("2024-03-01T10:00:00+02:00|NA", [datetime(2024, 3, 1, 8), None]),
        ("Tue, 5th March 2024|05MAR2024|March 5, 2024|2024/03/05", [datetime(2024, 3, 5)] * 4),
    ],
)
def test_spellings(cells, values):
    content = "".join(f"{cell};a\n" for cell in ["x", *cells.split("|")])
    assert table_of(content, header=True)["x"].to_pylist() == values


def test_headers_as_other_programs_write_them():
    np.savetxt(file := io.StringIO(), np.eye(3), header="a b c")
    assert table_of(file.getvalue()).to_pydict() == {"a": [1, 0, 0], "b": [0, 1, 0], "c": [0, 0, 1]}
    from_r = table_of('"x" "y"\n"1" 2.5 "a b"\n"2" 3.5 "c"\n"3" 1 "c"\n')
    assert from_r.to_pydict() == {"column1": [1, 2, 3], "x": [2.5, 3.5, 1], "y": ["a b", "c", "c"]}
    assert table_of("2024-01-05,a\n2024-01-06,b\n").column_names == ["column1", "column2"]
    assert table_of("city\nNew York\nSan Jose\nLos Angeles\n").shape == (3, 1)
    assert table_of("when,x\n" + "2024-01-05 10:00,5\n" * 9).shape == (9, 2)


def test_a_workbook_s_sheets_types_and_groups(run):
    rows = [[None, "before", None, "after", None], ["id", "a", "b", "a", "b"]]
    rows += [[n, 1.234, datetime(2024, 1, n), time(0, n), "2,5"] for n in range(1, 30)]
    rows[5][1] = "n/a"
    content = workbook(first=rows_of(BIRDS), Second=rows)
    for sheet, fault in ((None, "'first', 'Second'. Choose one with --sheet"), (3, "no sheet '3'")):
        with pytest.raises(ValueError, match=fault):
            table_of(content, sheet=sheet)
    for sheet in (2, "second"):
        found = table_of(content, sheet=sheet).to_pylist()[1]
        assert found == {
            "id": 2,
            "a": 1.234,
            "b": datetime(2024, 1, 2),
            "a (after)": 120,
            "b (after)": 2.5,
        }
    assert "344 rows" in run("train", "t", "--sheet", "first", *QUICK).out


def test_declared_types_and_the_user_s_word_are_followed(run):
    head = "@relation r\n@attribute 'a day' date \"yyyy-MM-dd\"\n@attribute note string\n"
    head += "@attribute y {" + ",".join(map(str, range(12))) + "}\n@data\n"
    rows = "".join(f"2024-01-{n % 28 + 1:02},'x, {n % 2}',{n % 12}\n" for n in range(120))
    assert table_of(head + rows).to_pylist()[1] == {
        "a day": datetime(2024, 1, 2),
        "note": "x, 1",
        "y": "1",
    }
    assert "12 classes" in run("train", "t", *QUICK).out
    found = table_of(
        "zip,x,d\n01,-99,01/02/2024\n2,lost,02/02/2024\n3,4,\n",
        categorical="zip",
        missing=[-99, "lost"],
        date_order="dmy",
    )
    assert found.to_pylist()[0] == {"zip": "01", "x": None, "d": datetime(2024, 2, 1)}
    frame = pd.DataFrame({"key": [2**62 + 1] * 30, "bag": [[1]] * 30, "y": np.arange(30.0)})
    assert table_of(frame.to_parquet())["key"][0].as_py() == 2**62 + 1
    assert "'bag' holds lists" in run("train", "t", status=1).err


ROWS = "".join(f"{n},{n % 3},w{n % 2}\n" for n in range(500))


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("a,b,c\n" + ROWS + '1,2,"w\n3,4,w\n5,6,"w"\n', "line 502 has a quote"),
        ("a,b,c\n" + ROWS + '1,2,"w\n' + ROWS, "line 502 has a quote"),
        ("a,b,c\n" + ROWS + '1,2,"w', "line 502 has a quote"),
        ('a,b,c\n1,2,"x\ny"\n\n' + ROWS + "1,2\n", "line 505 has fewer"),
        (("a b c\n" + ROWS + "1,2,w,4\n").replace(",", "  "), "line 502 has more"),
        ("a,b,c\n" + ROWS + "oops,2,w\n", "'a' holds numbers and also 'oops'"),
        ("a;b\n" + "1,5;2\n" * 9 + "".join(f"{n},5;1\n" for n in range(20)) + "x;1\n", "also 'x'"),
        ("a,d\n1,01/02/2024\n2,03/04/2024\n", "day or the month"),
        ("a," * 100_001 + "\n" + "1," * 100_001, "the limit is 100,000"),
        ("a" * 5_000_000, "line of over"),
        (b"PK\x03\x04" + bytes(99), "as a workbook"),
        (b"PAR1" + bytes(99), "as Parquet"),
        ("@relation r\n@attribute a {x}\n@data\nx\ny\n", "as ARFF.* line 5"),
        (gzip.compress(ROWS.encode())[:-9], "incomplete gzip"),
    ],
    ids=lambda value: value[-24:] if len(value) < 50 else "",
)
def test_what_is_unclear_is_named(content, fault, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK", 1000)
    with pytest.raises(ValueError, match=fault):
        table_of(content)


def test_a_stray_word_among_a_few_numbers_is_pointed_out(run):
    Path("t").write_text("a,b,c\n" + ROWS + "1,two,w1\n")
    assert "'b' holds numbers and also 'two', so it is read as cat" in run("train", "t", *QUICK).err


def test_identifiers_are_left_out_but_not_quantities(run):
    rng = np.random.default_rng(0)
    whole = rng.integers(0, 150, 200)
    frame = pd.DataFrame({"Sample Number": whole, "bird_id": [f"N{n}" for n in whole]})
    frame = frame.assign(NO=whole, heat_index=whole, atomic_number=whole, site_id=whole % 5)
    frame.assign(cents=whole * 100 + 5, y=whole / 7).to_csv("t", index=False)
    err = run("train", "t", *QUICK).err
    assert re.findall("left out '(.*?)'", err) == ["Sample Number", "bird_id"]
    assert "the target follows from 'NO'" in err
    cases = rng.permutation(5000)[:200] + np.resize([520_000, 5_290_000], 200)
    prices = rng.integers(100_000, 900_000, 200)
    np.savetxt("t", np.c_[whole, cases, prices, whole % 2], "%d")
    assert re.findall("left out '(.*?)'", run("train", "t", *QUICK).err) == ["column2"]


def test_predict_streams_rows_in_order_with_their_ids(run, monkeypatch):
    X, rng = BIRDS.drop(columns="body_mass_g"), np.random.default_rng(0)
    bn.save(
        model := bn.MLPRegressor(4, max_iter=5).fit(X[4:100], BIRDS.body_mass_g[4:100].fillna(0)),
        "m",
    )
    ids = ["007", "-1", "-1,5", "=1+1", "\t@x", "+a", "-", 'a"b', "two\nlines", "", "9" * 25]
    X = X.assign(key=rng.choice(ids, len(X)), body_mass_g=1).rename(columns=str.title)
    X.to_csv("new", index=False)
    monkeypatch.setattr(streams, "BLOCK", 1500)
    result = run("predict", "m", "new", "--keep", "key", "--id", "body_mass_g", "--flag")
    header, *rows = csv.reader(io.StringIO(result.out))
    values, flags, keys, _ = zip(*rows, strict=True)
    assert header == ["body_mass_g", "out_of_range", "Key", "Body_Mass_G"]
    assert_allclose(np.array(values, float), model.predict(X), rtol=1e-12)
    assert [*map(int, flags)] == model.out_of_range(X).tolist()
    assert f"{model.out_of_range(X).sum()} of 344 rows out of range" in result.err
    assert [*keys] == ["'" * (key in ids[3:6]) + key for key in X.Key]


def test_a_late_fault_leaves_no_output_and_a_late_mark_no_wrong_rows(run, monkeypatch):
    bn.save(bn.MLPRegressor(2, max_iter=2).fit(pd.DataFrame({"a": [1, 2], "b": 3}), [1, 2]), "m")
    monkeypatch.setattr(streams, "BLOCK", 500)
    for last, fault in (("1|2|3", "line 402 has more"), ("1.200|2,5", "give --decimal ,")):
        Path("t").write_text("a|b\n" + "1.200|2\n" * 400 + last)
        assert fault in run("predict", "m", "t", "-o", "out", status=1).err
        assert not Path("out").exists()
    Path("t").write_text("a,b\n1,-9\n1,\n")
    assert len({*run("predict", "m", "t", "--missing", -9).out.split()}) == 2


@pytest.mark.parametrize("block", [1 << 23, 3000])
@pytest.mark.parametrize(
    "last",
    [
        "NA;7",
        "nan;7",
        "2,5;7,5",
        "2,5;0x1F",
        "2,5;12345678901234567890",
        "2,5;3000000000",
        "2,5;",
        "oops;7",
        "1.200,5;7",
        ";",
        "Total;7",
    ],
)
def test_a_late_surprise_among_numbers_is_read_as_if_all_were_text(last, block, monkeypatch):
    def result():
        try:
            return table_of(content)
        except ValueError as error:
            return str(error)

    content = "x;n\n" + "".join(f"{n},25;{n}\n" for n in range(900)) + last
    monkeypatch.setattr(streams, "BLOCK", block)
    found = result()
    monkeypatch.setattr(delimited, "bare_marks", lambda *_: {})
    assert found == result()


def test_parsed_numbers_still_show_the_decimal_mark():
    assert table_of("a;b\n0,5;1.250\n1,25;980\n")["b"].to_pylist() == [1250, 980]
    assert table_of('a,b\n0.5,"1,250"\n2.0,980\n')["b"].to_pylist() == [1250, 980]
    with pytest.raises(ValueError, match="decimals or thousands"):
        table_of("a;b;c\n12,278;0.89;7,0\n62,827;1.4;0,5\n")


def test_predict_keeps_the_spelling_of_an_input(run):
    bn.save(bn.MLPRegressor(2, max_iter=2).fit(pd.DataFrame({"a": [1, 2], "b": 3}), [1, 2]), "m")
    Path("t").write_text("a,b\n0.50,007\n")
    assert run("predict", "m", "t", "--keep", "a", "--keep", "b").out.endswith(",0.50,007\n")


def test_repeated_text_in_parquet_is_text_and_no_category():
    cells = {"w": ["red", "Red", "red", "NA"], "v": ["a", "b"] * 2, "n": ["1", "2.5", None, "3"]}
    frame = pd.DataFrame({name: own * 1500 for name, own in cells.items()})
    found = table_of(frame.to_parquet(row_group_size=2501))
    assert found == table_of(frame.to_parquet(use_dictionary=False))
    assert found[-4:].to_pydict() == cells | {"w": ["red"] * 3 + [None], "n": [1, 2.5, None, 3]}


@pytest.mark.parametrize("last", ["?,?,?", "nan,a,2024-01-02", "1,'b',?", "% end"])
def test_plain_rows_of_arff_give_what_any_others_do(last):
    head = "@relation r\n@attribute x real\n@attribute k {a,b}\n"
    head += "@attribute d date yyyy-MM-dd\n@data\n"
    rows = "".join(f"{n / 4},{'ab'[n % 2]},2024-01-{n % 28 + 1:02}\n" for n in range(200))
    assert table_of(head + rows + last) == table_of(head + "% A comment.\n" + rows + last)
    for wrong in ("1,c,?", "1,a", "one,a,?"):
        with pytest.raises(ValueError, match=r"as ARFF.* line 206"):
            table_of(head + rows + wrong)
