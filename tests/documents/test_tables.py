import csv
import datetime
import io
import zipfile

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font


@pytest.mark.parametrize(
    "before, flags, after",
    [
        ("a,\nb,x\n\nc", [], "a,A\nb,x\n\nc,C"),
        ("a\nb\n", [], "a,A\nb,B\n"),
        ("a,x\n", ["--overwrite", "--target", 2], "a,A\n"),
        ("English,\na,\nb,x\n", ["--target", 2], "English,\na,A\nb,x\n"),
        ("k,a\n", ["--source", 2], "k,a,A\n"),
        ("a,x\nb,y\n", ["--source", 1, "--target", 4], "a,x,,A\nb,y,,B\n"),
        ('"a",""\r\n"b","x"\r\n', [], '"a","A"\r\n"b","x"\r\n'),
        ('source,target\n"a, ""b""\nc",\n', [], 'source,target\n"a, ""b""\nc","A, ""B""\nC"\n'),
        ("source, target\na, \nb, x\nc\n", [], "source, target\na, A\nb, x\nc, C\n"),
        ("sep=;\nTitle\n\nTarget;Source\n;a\n", [], "sep=;\nTitle\n\nTarget;Source\nA;a\n"),
        ("text,note\na,\n,n\n", [], "text,note,translation\na,,A\n,n,\n"),
        ("k,English\n1,a\n", ["--target", "German"], "k,English,German\n1,a,A\n"),
        ("k,label\n1,a\n", ["--source", "label", "--target", "x"], "k,label,x\n1,a,A\n"),
        ("No,en,de,fr\n1,a,,\n", ["--target-language", "fr"], "No,en,de,fr\n1,a,,A\n"),
        ("en,de\na,x\n", ["--target-language", "fr"], "en,de,fr\na,x,A\n"),
        ("de,en\na,\n", [], "de,en\na,A\n"),
        ("", [], ""),
    ],
)
def test_columns(translate, before, flags, after):
    done = translate("a.csv", before, *flags)
    assert (done.status, done.text) == (0, after)


@pytest.mark.parametrize("text", ["a,b,c\nd,e,f\n", "en,de,fr\na,,\n", "k,label,note\n1,a,\n"])
def test_columns_are_not_guessed_among_many(translate, text):
    done = translate("a.csv", text)
    assert done.status == 2 and "--source and --target" in done.log and not done.path.exists()


def test_a_direction_that_only_the_order_gives_is_told(translate):
    done = translate("a.csv", "German,English\n,a\n")
    assert "took column 1 for the sources" in done.log and "0 translated, 0 kept" in done.log


def test_a_column_that_only_the_order_gives_is_not_overwritten(translate):
    text = "SKU,Description\nA-1,a chair\n"
    done = translate("a.csv", text, "--overwrite", out="a.csv")
    assert (done.status, done.text) == (2, text) and "--source and --target" in done.log


def test_the_columns_below_a_title_are_offered(translate):
    assert "'SKU', 'Name', 'Use'" in translate("a.csv", "Shop,,\nSKU,Name,Use\n1,a,b\n").log


def test_text_that_is_taken_for_a_table_is_told(translate):
    assert "--format text" in translate("a.txt", "bob:\thello\n").log
    assert translate("a.txt", "bob:\thello\n", "--format", "text").text == "BOB:\tHELLO\n"


def test_excel_s_unicode_text_is_a_table(translate):
    done = translate("a.txt", '\ufeffsource\ttarget\r\n5" disk\t\r\n'.encode("utf-16-be"))
    assert (
        done.path.read_bytes().decode("utf-16-be") == '\ufeffsource\ttarget\r\n5" disk\t5" DISK\r\n'
    )


def test_malformed_rows_stay_and_are_listed(translate):
    text = 'source,target\n"a"b,\nc, d,e\nFAIL,\nf,{}\n'
    done = translate("a.csv", text.format(""))
    assert (done.status, done.failed, done.text) == (2, [2, 3, 4], text.format("F"))


def test_an_output_starts_no_formula_in_csv(translate, model):
    model.answers = {"a": "=1+1", "b": "@SUM(1)"}
    done = translate("a.csv", "a,\nb,\n- c,\n")
    assert done.text == "a,'=1+1\nb,'@SUM(1)\n- c,- C\n" and done.log.count("apostrophe") == 2


CELLS = st.text('aé ",;\n', max_size=6)


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS)),
    st.sampled_from(",;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_the_csv_module_reads_what_it_should(translate, rows, delimiter, quoting):
    written, header = io.StringIO(), ["source", "target", "note"]
    csv.writer(written, delimiter=delimiter, quoting=quoting).writerows([header, *rows])
    done = translate("a.csv", written.getvalue(), again=False)
    expected = [[a, b if b.strip() or not a.strip() else a.upper(), c] for a, b, c in rows]
    assert list(csv.reader(io.StringIO(done.text), delimiter=delimiter)) == [header, *expected]


def saved(book):
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def parts(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_workbook_changes_only_in_its_target_cells(translate, model):
    model.answers = {"a": "=1+1", "b": "& _x0041_"}
    book = openpyxl.Workbook()
    book.active["A1"] = "About"
    sheet = book.create_sheet("Texts & more")
    rows = [
        ["source", "target", "n"],
        ["a", None, 1],
        ["b"],
        ["c", "x"],
        ["d", "=A5"],
        ["e"],
        ["=A2"],
    ]
    for row in rows:
        sheet.append(row)
    sheet["A2"].font, sheet["B3"].font = Font(bold=True), Font(italic=True)
    sheet.merge_cells("A6:B6")
    chart = BarChart()
    chart.add_data(Reference(sheet, 3, 1, 3, 2))
    sheet.add_chart(chart)

    done = translate("a.xlsx", before := saved(book))
    assert done.failed == [6, 7]
    old, new = parts(io.BytesIO(before)), parts(done.path)
    assert list(old) == list(new) and "xl/charts/chart1.xml" in new
    assert [name for name in old if old[name] != new[name]] == ["xl/worksheets/sheet2.xml"]
    read = openpyxl.load_workbook(done.path)["Texts & more"]
    targets = [cell.value for cell in read["B"]]
    assert targets == ["target", "=1+1", "& _x005F_x0041_", "x", "=A5", None, None]
    assert (read["B2"].data_type, read["B5"].data_type, read["C2"].value) == ("s", "f", 1)
    assert read["B2"].font.bold and read["B3"].font.italic


def test_a_workbook_gets_a_new_column_and_recalculates(translate):
    book = openpyxl.Workbook()
    book.calculation.fullCalcOnLoad = None
    for row in [["Title"], [], ["English", "length"], ["a\nb", "=LEN(C4)"]]:
        book.active.append(row)
    done = translate("a.xlsx", saved(book), "--target", "German")
    read = openpyxl.load_workbook(done.path, read_only=True)  # it trusts the declared range
    assert [row[2] for row in read.active.values] == [None, None, "German", "A\nB"]
    read.close()
    assert b'fullCalcOnLoad="1"' in parts(done.path)["xl/workbook.xml"]


def test_numbers_stay_numbers(translate, model):
    model.manifest = model.manifest.with_defaults({"task": "translate"})
    model.answers = {"1.5": "1,5"}
    book, values = openpyxl.Workbook(), [1.5, 7, True, datetime.datetime(2020, 2, 3)]
    for value in ["source", *values]:
        book.active.append([value])
    book.active["A3"].number_format = "000"
    cells = openpyxl.load_workbook(translate("a.xlsx", saved(book)).path).active["B"][1:]
    assert [cell.value for cell in cells] == values and cells[1].number_format == "000"
