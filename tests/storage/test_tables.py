import numpy as np
import pandas as pd
import pytest

from lsscloud.errors import InputError
from lsscloud.inventory.conditions import rows_meeting
from lsscloud.storage.tables import numbers, read_table

EXPECTED = {"x": [1234.5, -2.25], "y": [7, 8], "kind": ["flow", "slide"]}
SAVED = {
    "plain": "x,y,kind\n1234.5,7,flow\n-2.25,8,slide",
    "excel": "\ufeffsep=;\r\nx;y;kind\r\n1.234,5;7;flow\r\n-2,25;8;slide\r\n;;\r\n",
    "titled": "Survey, 2024\nSource:,made up\n\nx,y,kind\n\n1234.5,7,flow\n,,\n-2.25,8,slide\n",
    "typed": 'x , y , kind\n"1,234.5", 7, flow \n−2.25, 8, slide\n',
    "tabs": "x\ty\t\tkind\t\n1234.5\t7\t\tflow\t\n-2.25\t8\t\tslide\t\n",
    "totalled": "kind,x,y\nflow,1234.5,7\nslide,-2.25,8\nTOTAL:,1232.25,15\nMean,616.125,7.5\n",
    "counted": "x,y,kind\n1234.5,7,flow\n-2.25,8,slide\n\nTotal,,2\n",
    "old mac": "x|y|kind\r1 234.5|７|flow\r-2.25|8|slide\r",
    "padded": "x,y,kind\n1234.5,7,flow\0\n-2.25,8,slide\n",
    "indexed": ",x,y,kind\n0,1234.5,7,flow\n,x,y,kind\n1,-2.25,8,slide\n",
}


def saved(tmp_path, text, encoding="utf-8"):
    (tmp_path / "table.CSV").write_bytes(text.encode(encoding))
    return tmp_path / "table.CSV"


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, form):
    assert read_table(saved(tmp_path, SAVED[form])).to_dict("list") == EXPECTED


def test_a_sheet_is_found_behind_notes_and_off_the_corner(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Notes": ["Made up"]}).to_excel(book, sheet_name="notes", index=False)
        pd.DataFrame(EXPECTED).to_excel(book, sheet_name="all", index=False, startrow=3, startcol=2)
    table = read_table(tmp_path / "book.xlsx")
    assert table.to_dict("list") == EXPECTED
    assert list(table.index) == [5, 6]


def test_two_sheets_of_data_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for year in ("2023", "2024"):
            pd.DataFrame(EXPECTED).assign(y=int(year)).to_excel(book, sheet_name=year, index=False)
    with pytest.raises(InputError, match="2023, 2024 each hold a table"):
        read_table(tmp_path / "book.xlsx")
    assert list(read_table(tmp_path / "book.xlsx", "2024")["y"]) == [2024, 2024]


def test_other_columns_settle_a_doubtful_decimal_mark(tmp_path):
    assert read_table(saved(tmp_path, "x;y\n1.234;0,5\n5.678;1,5"))["x"].tolist() == [1234, 5678]
    assert read_table(saved(tmp_path, "x;y\n1,234;0,5\n5,678;1,5"))["x"].tolist() == [1.234, 5.678]


@pytest.mark.parametrize(
    ("text", "fault"),
    [("x;y\n1,234;1\n5,678;2", "line 2: '1,234'"), ("x,y\n1,1\n\n5 m,2\n3,3", "line 4: '5 m'")],
)
def test_a_doubtful_number_is_refused_by_its_line(tmp_path, text, fault):
    with pytest.raises(InputError, match=fault):
        numbers(read_table(saved(tmp_path, text))["x"], "The table")


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("", "utf-8", "empty"),
        ("1,2\n3,4", "utf-8", "names the columns"),
        ("x,y\n1,2\n3,5,4\n6,7", "utf-8", "line 3 has more fields"),
        ("x,x\n1,2", "utf-8", "two columns"),
        ("\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\1\0", "latin-1", "not text"),
    ],
)
def test_an_unreadable_table_names_the_cause(tmp_path, text, encoding, cause):
    with pytest.raises(InputError, match=cause):
        read_table(saved(tmp_path, text, encoding))


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("depth <= 4.6", [0]),
        ("DEPTH>1 AND type != 'rock and soil'", [0]),
        ("type = rock and soil", [1]),
        ("type == flow|FALL", [0, 2]),
        ("seen = 1", [0, 2]),
    ],
)
def test_conditions_pick_their_rows(condition, expected):
    table = pd.DataFrame(
        {
            "Depth": np.array([4.6, 9, np.nan], "f4"),
            "type": ["Flow ", "rock and soil", "fall"],
            "seen": [True, False, True],
        }
    )
    assert np.flatnonzero(rows_meeting(table, condition, "It")[0]).tolist() == expected


@pytest.mark.parametrize("condition", ["depth", "1 < depth < 3", "depth < 1 or depth > 2", "x < y"])
def test_a_condition_that_is_not_understood_is_refused(condition):
    with pytest.raises(InputError):
        rows_meeting(pd.DataFrame({"depth": [1], "x": [1]}), condition, "It")


def test_a_long_table_is_read_to_its_end(tmp_path):
    rows = "".join(f"{n};{n},5;0,25;a\n" for n in range(200))
    table = read_table(saved(tmp_path, f"id;x;y;kind\n{rows}\n1.200;1.234,5;?;b"))
    assert table["x"].tolist() == [*np.arange(200) + 0.5, 1234.5]
    assert table["id"].tolist() == [*range(200), 1200]
    with pytest.raises(InputError, match="line 203: '\\?'"):
        numbers(table["y"], "The table")


def test_a_missing_table_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv does not exist"):
        read_table(tmp_path / "gone.csv")


def test_a_place_called_total_is_kept(tmp_path):
    text = "name,x,y\nShell,1.5,2\nEsso,2.5,3\nTotal,1.25,4"
    assert read_table(saved(tmp_path, text))["name"].tolist() == ["Shell", "Esso", "Total"]


def test_a_damaged_workbook_is_refused(tmp_path):
    (tmp_path / "book.xlsx").write_text("x,y\n1,2")
    with pytest.raises(InputError, match="Cannot read the table"):
        read_table(tmp_path / "book.xlsx")


def test_apostrophes_and_commas_in_words_do_not_hide_the_separator(tmp_path):
    text = "y;name;x\n" + "46,5;O'Neill's;8,25\n46,5;Sion, VS;8,25\n" * 9
    assert read_table(saved(tmp_path, text)).loc[2].tolist() == [46.5, "O'Neill's", 8.25]
