import openpyxl
import pytest

from askwise import AskwiseWarning, InputError
from askwise.io.tables import read_table

CLEAN = "name,the score,label\ncafé,0.25,1\nb,-1.5,0\n"
SAVED = {
    "clean": CLEAN.encode(),
    "semicolons": "name;the score;label\ncafé;0,25;yes\nb;-1,5;no\n".encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16, big end first": b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    "utf-16, unmarked": CLEAN.encode("utf-16-le"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "title and blank rows": ("Results, final; a, b, c\n\n" + CLEAN.replace("\nb", "\n,,\n\nb")).encode(),
    "headers": " Name ,The_Score,LABEL\ncafé,25%,TRUE\nb,-1.5e0,False\n".encode(),
    "markdown fence": f"```csv\n{CLEAN}```\n".encode(),
    "quoted, with no last line break": b'name,the score,label\ncaf\xc3\xa9,0.25,1\nb,-1.5,"0"',
    "json lines": b'{"name": "caf\\u00e9", "the score": 0.25, "label": true}\n'
    b'{"name": "b", "the score": -1.5, "label": 0}',
}


def content(path):
    table = read_table(path, ["the score", "label"])
    return table.texts("name"), table.numbers("the score").tolist(), table.flags("label").tolist()


@pytest.mark.parametrize("form", SAVED)
def test_text_forms(tmp_path, form):
    (tmp_path / "t.csv").write_bytes(SAVED[form])
    assert content(tmp_path / "t.csv") == (["café", "b"], [0.25, -1.5], [True, False])


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet()
    for row in (["A title"], [], ["name", "the score", "label"], ["café", 0.25, True], ["b", -1.5, 0]):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert content(tmp_path / "t.xlsx") == (["café", "b"], [0.25, -1.5], [True, False])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "c,,1\n", "line 4, column 'the score': the number is missing"),
        (CLEAN + "c,high,1\n", "'high' is not a number"),
        (CLEAN + "c,1,maybe\n", "'maybe' is not 1 or 0"),
        (CLEAN + "c,0,5,1\n", "line 4: has 4 cells"),
        ('name,the score,label\na,"1,234",1\n', "decimals or thousands"),
        ("name,points,label\na,1,1\n", "no column 'the score'. Its columns are name, points, label"),
        ("name,the score,the score,label\na,1,2,1\n", "2 columns named"),
        ("name,the score,label\n", "no rows"),
        ("", "is empty"),
        ('the score,label,name\n1,1,a\n2,0,"b\n3,1,c\n', "line 3: a quote is never closed"),
        ("name;the score;label\na;1.234;1\nb;0,5;0\n", "decimals or thousands"),
        (CLEAN + "c,1_0,1\n", "'1_0' is not a number"),
        (CLEAN + "c,1 2,1\n", "'1 2' is not a number"),
    ],
)
def test_faults(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        content(tmp_path / "t.csv")


def column(tmp_path, cells):
    (tmp_path / "t.csv").write_text("".join(f"{cell}\t1\n" for cell in ["x", *cells]))
    return read_table(tmp_path / "t.csv", ["x"])


@pytest.mark.parametrize(
    "cells",
    [
        ("1,751.5", "-2.25", "3,000"),
        ("1.751,5", "-2,25", "3.000"),
        ("1\xa0751,5", "\u22122,25", "3 000"),
        ("1'751.5", "(2.25)", "3000"),
        ("1751.5", "2.25-", "\uff13\uff10\uff10\uff10\uff0e\uff10"),
    ],
)
def test_numbers_as_they_are_formatted(tmp_path, cells):
    assert column(tmp_path, cells).numbers("x").tolist() == [1751.5, -2.25, 3000]


def test_a_row_of_totals_is_left_out_with_a_warning(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN + "Total,-1.25,1\n")
    with pytest.warns(AskwiseWarning, match="line 4: is a row of totals"):
        assert content(tmp_path / "t.csv") == (["café", "b"], [0.25, -1.5], [True, False])


@pytest.mark.parametrize(
    "cells",
    [
        ("1738368000", "1739539800"),
        ("2025-02-01", "2025-02-14 13:30"),
        ("2025-02-01T01:00:00+01:00", "2025-02-14T13:30:00.000Z"),
        ("01/02/2025", "14/02/2025 13:30"),
        ("2/1/2025 12:00 AM", "2/14/2025 1:30 PM"),
        ("1.2.2025", "14.02.2025 13:30"),
        ("Feb 1, 2025", "14-Feb-2025 13:30"),
    ],
)
def test_times(tmp_path, cells):
    assert column(tmp_path, cells).times("x").tolist() == [1738368000, 1739539800]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("01/02/2025", "03/02/2025"), "line 2.*day or the month first"),
        (("2025-02-01", "2025-02-30"), "line 3.*is not a date"),
        (("14/02/2025", "02/14/2025"), "line 3.*is not a date"),
        (("14/02/25",), "four digits"),
        (("2025-02-01 10:00+02:00", "2025-02-01 09:00"), "line 3.*no time zone"),
    ],
)
def test_unclear_times(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        column(tmp_path, cells).times("x")
