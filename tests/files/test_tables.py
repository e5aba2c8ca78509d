import openpyxl
import pytest

from askwise import InputError
from askwise.tables import read_table

CLEAN = "name,the score,label\ncafé,0.25,1\nb,-1.5,0\n"
SAVED = {
    "clean": CLEAN.encode(),
    "semicolons": "name;the score;label\ncafé;0,25;yes\nb;-1,5;no\n".encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "title and blank rows": ("Results, final; a, b, c\n\n" + CLEAN.replace("\nb", "\n,,\n\nb")).encode(),
    "headers": " Name ,The_Score,LABEL\ncafé,25%,TRUE\nb,-1.5e0,False\n".encode(),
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
    ],
)
def test_faults(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        content(tmp_path / "t.csv")
