"""A table gives the clean file's result however it was saved, or a message with the cause."""

import datetime
import math
import unicodedata

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodulekit.cohort.tables.cells import parse_number
from nodulekit.cohort.tables.csv_files import read_rows, write_rows
from nodulekit.cohort.tables.privacy import public_columns
from nodulekit.cohort.tables.user_tables import read_user_table
from nodulekit.errors import InputError

CLEAN = (
    "case_id,label,site,scan_date,size_l\n"
    "007,benign,Zürich,2024-01-31,1.5\n"
    "008,malignant,Köln,2023-02-01,-1234.25\n"
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "semicolons and decimal commas": GERMAN.encode(),
    "thousands points": GERMAN.replace("1234", "1.234").encode(),
    "thousands spaces": GERMAN.replace("1234", "1\N{NO-BREAK SPACE}234").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "a byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": GERMAN.encode("cp1252"),
    "accents apart": unicodedata.normalize("NFD", CLEAN).encode(),
    "Windows line ends": CLEAN.replace("\n", "\r\n").encode(),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "a title": b"Nodules, spring 2024\n\n" + CLEAN.encode(),
    "a sep line": b"sep=;\n" + GERMAN.encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n").encode(),
    "an empty last column": CLEAN.replace("\n", ",\n").encode(),
    "stray spaces": CLEAN.replace(",", " , ").encode(),
    "names as words": CLEAN.replace("case_id,label", "Case ID,LABEL").encode(),
    "capital labels": CLEAN.replace("benign", "Benign").replace("malignant", "MALIGNANT").encode(),
    "labels as digits": CLEAN.replace("benign", "0").replace("malignant", "1").encode(),
    "a typographic minus": CLEAN.replace("-1234", "\N{MINUS SIGN}1234").encode(),
    "dates with the day first": CLEAN.replace("2024-01-31", "31/01/2024")
    .replace("2023-02-01", "01/02/2023")
    .encode(),
    "dates with the month first": CLEAN.replace("2024-01-31", "1/31/24")
    .replace("2023-02-01", "2/1/23")
    .encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_user_table(path)

    return read


def assert_is_clean(table):
    assert {name: table.text(name) for name in table.columns if name != "size_l"} == {
        "case_id": ["007", "008"],
        "label": ["benign", "malignant"],
        "site": ["Zürich", "Köln"],
        "scan_date": ["2024-01-31", "2023-02-01"],
    }
    assert table.numbers("size_l").tolist() == [1.5, -1234.25]


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_saved_another_way_reads_as_the_clean_one(read, way):
    assert_is_clean(read(SAVED_AS[way]))


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell in sheet["A"]:
            cell.number_format = "000"
    book.save(path)
    return path


SHEET = [
    ["case_id", "label", "site", "scan_date", "size_l"],
    [7, "benign", "Zürich", datetime.datetime(2024, 1, 31), 1.5],
    [8, 1, "Köln", datetime.date(2023, 2, 1), -1234.25],
]


def test_a_workbook_gives_the_ids_it_shows_and_its_table_is_found_among_its_sheets(tmp_path):
    assert_is_clean(read_user_table(workbook(tmp_path / "t.xlsx", [["Read me"]], SHEET)))


def test_a_workbook_with_two_such_tables_is_refused(tmp_path):
    with pytest.raises(InputError, match="several sheets"):
        read_user_table(workbook(tmp_path / "t.xlsx", SHEET, SHEET))


@pytest.mark.parametrize("rows", [3, 600])
@pytest.mark.parametrize(
    ("encoding", "site"),
    [
        *(("cp1252", word) for word in ("Genève", "5 µm", "20°C", "a\N{EN DASH}b")),
        *(("utf-8", word) for word in ("北京协和医院", "Москва", "🙂✅", "n°5")),
    ],
)
def test_one_word_beyond_ascii_is_read_however_long_the_table_is(read, encoding, site, rows):
    lines = [f"c{row},{site if row == rows // 3 else 'x'},{row}.25\n" for row in range(rows)]
    table = read(("case_id,site,size_l\n" + "".join(lines)).encode(encoding))
    assert table.text("site")[rows // 3] == site


def test_only_known_and_named_columns_are_public():
    present = ["case_id", "Age", "Forename", "Patient", "Фамилия", "image", "Site", "volume_mm3"]
    assert public_columns(present, ["site", "image"]) == ["case_id", "Age", "Site", "volume_mm3"]


def test_utf_8_is_not_taken_for_windows_1252_in_a_table_of_numbers(read):
    rows = "".join(f"c{row},\N{MINUS SIGN}{row}.4203472\n" for row in range(1, 9))
    assert read("case_id,size_l\n" + rows).numbers("size_l")[0] == -1.4203472


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("case_id;size_l\na;1,234\n", "size_l", "row 2, size_l: 1,234 may be 1.234 or 1234"),
        ("case_id;size_l\na;0.96\nb;1,96405E+16\n", "size_l", "row 3.*thousands separator"),
        ("case_id;size_l\na;0.96\nb;19.640.450\n", "size_l", "row 3.*not a number"),
        ("case_id,size_l\na,12 mm\n", "size_l", "row 2, size_l: '12 mm' is not a number"),
        ("case_id,size_l\na,1_0\n", "size_l", "not a number"),
        ("case_id,scan_date\na,01/02/2024\n", "scan_date", "row 2.*the day or the month"),
        ("case_id,scan_date\na,44259\n", "scan_date", "row 2.*not a date"),
        ("case_id,label\na,benign\n\nb,cancer\n", "label", "'cancer' in row 4"),
        ("case_id,stage\na,III\n", "stage", "'III' in row 2; write early or later"),
        ("case_id,label\n1.23457E+11,0\n", "case_id", "rounded the id"),
        ("case_id,size_l\na,1,5\n", "size_l", "row 2 has more cells"),
        ('case_id,label\n"a,0\nb,1\n', "label", "line 2.*quotation mark"),
        ("case_id,Label,label\na,0,1\n", "label", "columns 2 and 3 have the same name"),
        ("case_id,size_l\na,1\nTotal,1\n", "size_l", r"row 3 \(Total\)"),
        ("case_id,size_l\na,1\nMean,1\nSD,0\n", "size_l", r"row 3 \(Mean\)"),
        ("", "label", "is empty"),
        (b"\xd0\xcf\x11\xe0 and so on", "label", "old or locked Excel file"),
        (b"PK\x03\x04 cut short", "label", "damaged or is not an xlsx"),
    ],
)
def test_what_has_two_readings_or_none_is_refused_with_its_place(read, content, name, cause):
    def use():
        table = read(content)
        return table.numbers(name) if name == "size_l" else table.text(name)

    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        use()


def test_each_protocol_has_one_spelling(read):
    table = read(
        "case_id,manufacturer,kvp,contrast\n"
        "a,GE MEDICAL SYSTEMS,120,\nb,GE Medical Systems ,120.0,No\n"
    )
    assert table.text("manufacturer") == ["GE MEDICAL SYSTEMS"] * 2
    assert table.text("kvp") == ["120", "120"]
    assert table.text("contrast") == ["", "no"]


def test_a_category_takes_its_commoner_spelling_but_codes_and_ids_stay_as_typed(read):
    table = read(
        "patient_id,site,dose,code\np,THICK,2.0,aB\nP,thick,2,Ab\np,thick,2,c\np,thin,02,d\n"
        "p,thin,02,e\np,thin.,02,f\n"
    )
    assert table.text("site") == ["thick"] * 3 + ["thin"] * 3
    assert table.text("dose") == ["2"] * 3 + ["02"] * 3
    assert table.text("code")[:2] == ["aB", "Ab"]
    assert table.text("patient_id")[:2] == ["p", "P"]


@pytest.mark.parametrize("nothing", ["NA", "#N/A", "nan", "NULL"])
def test_what_a_program_writes_for_nothing_is_no_patient_nodule_or_file(read, nothing):
    table = read(
        "case_id,patient_id,nodule_id,mask,segment\nNA,7.0,@,@,unknown\nb,@,N1,b.nrrd,@\n".replace(
            "@", nothing
        )
    )
    assert list(map(table.text, table.columns)) == [
        *(["NA", "b"], ["7", ""], ["", "N1"], ["", "b.nrrd"], ["unknown", ""])
    ]


def test_names_and_birth_dates_go_no_further_than_the_reader(read):
    table = read("case_id,Patient Name,DOB,who,scanner name\na,Jane Doe,1950-01-02,DOE^JANE,CT2\n")
    assert list(table.columns) == ["case_id", "scanner name"]
    assert table.private_columns == ("Patient Name", "DOB", "who")


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(".,"))
def test_any_number_reads_back_exactly_with_either_decimal_mark(number, mark):
    assert parse_number(repr(number).replace(".", mark), mark) == number


@given(st.lists(st.text(st.sampled_from("=+-@'\"\t\r\n ,;a1é")), min_size=1, max_size=5))
def test_any_text_that_we_write_reads_back_the_same(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "texts.csv"
    write_rows(path, ["text"], [[cell] for cell in cells])
    assert [row["text"] for row in read_rows(path)] == cells


def test_a_formula_is_written_as_text_and_a_negative_number_as_a_number(tmp_path):
    write_rows(tmp_path / "t.csv", ["a"], [["=1+1"], ["@x"], [-1.5], [math.nan]])
    assert (tmp_path / "t.csv").read_text("utf-8").split() == ["a", "'=1+1", "'@x", "-1.5", '""']
