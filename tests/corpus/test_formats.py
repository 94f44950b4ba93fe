"""What is particular to workbooks, JSON, TMX, XLIFF and PO, and the limits of them all."""

import datetime
import gzip
import zipfile
from functools import partial

import pytest

from keras_seq2seq.corpus.formats import xlsx
from keras_seq2seq.corpus.pairs import read_pairs
from keras_seq2seq.corpus.reading import MAX_LINE, MAX_NESTING
from keras_seq2seq.errors import InputError, Notice
from tests.corpus.writers import tmx, tu, workbook, write_file, xliff1, xliff2

pytestmark = pytest.mark.filterwarnings("error::keras_seq2seq.errors.Notice")


@pytest.fixture
def write(tmp_path):
    return partial(write_file, tmp_path)


def read_with_causes(*paths, **options):
    with pytest.warns(Notice):
        pairs = read_pairs(*paths, **options)
    return list(pairs), {tally.cause: tally.numbers for tally in pairs.skipped.tallies}


def test_cells_that_are_not_text(tmp_path):
    import openpyxl

    rows = [(7, 1.5), ("a_x000D_b", True), ("x", "#REF!"), ("day", datetime.date(2024, 2, 1))]
    path = workbook(tmp_path / "a.xlsx", Pairs=rows)
    book = openpyxl.load_workbook(path)
    book.active["A1"].number_format = "000"
    book.save(path)
    with pytest.warns(Notice) as notices:
        assert read_pairs(path) == [("007", "1.5"), ("a\rb", "TRUE"), ("day", "2024-02-01")]
    assert [str(each.message).split(" 1 with ")[1] for each in notices] == [
        "a date or a formatted number (row 4).",
        "a formula's error (row 3).",
    ]


def test_sheets(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], One=[("a", "b")])
    with pytest.warns(Notice, match="read only 'One'"):
        assert read_pairs(path) == [("a", "b")]
    path = workbook(tmp_path / "b.xlsx", One=[("a", "b")], Two=[("c", "d")])
    with pytest.raises(InputError, match="'One', 'Two'.*--sheet"):
        read_pairs(path)
    assert read_pairs(path, sheet="two") == read_pairs(path, sheet=2) == [("c", "d")]


def test_json_rows_that_give_no_pair(write):
    values = ["1.50}", "null}", '["x"]}', '"\\ud800"}', '"cut']
    path = write("a.jsonl", "".join(f'{{"source": "a", "target": {each}\n' for each in values))
    assert read_with_causes(path) == (
        [("a", "1.50")],
        {
            "an empty target": [2],
            "a value of type list in place of text": [3],
            "text that is not valid Unicode": [4],
            "invalid JSON": [5],
        },
    )


def test_the_order_of_json_keys_is_no_sure_direction(write):
    path = write("a.jsonl", '{"translation": {"de": "b", "en": "a"}}')
    with pytest.raises(InputError, match="translation.de.*--source and --target"):
        read_pairs(path)
    assert read_pairs(path, source="en") == [("a", "b")]
    with pytest.warns(Notice, match="took 'de' as the source"):
        assert read_pairs(write("b.jsonl", '{"de": "b", "en": "a"}')) == [("b", "a")]


def test_inline_codes_leave_no_trace(write):
    source = '<bpt>&lt;b></bpt>a<ept>}</ept> <ph>x<sub>y</sub></ph> <hi>b</hi><ph type="lb"/>c'
    assert read_pairs(write("a.tmx", tmx(tu(en=source, de="d <ph/>")))) == [("a b c", "d")]
    texts = '<source><pc>a</pc><cp hex="1"/><ph/></source><target><mrk>b</mrk></target>'
    unit = f"<unit><segment>{texts}</segment></unit>"
    assert read_pairs(write("a.xml", xliff2(unit))) == [("a\x01", "b")]


def test_tmx_languages(write):
    path = write("a.tmx", tmx(tu(EN_US="a", fr_CA="x", FR="b") + tu(en_GB="c", fr_CA="d")))
    assert read_pairs(path) == [("a", "b"), ("c", "d")]
    assert read_pairs(path, source="fr", target="en") == [("b", "a"), ("d", "c")]
    with pytest.raises(InputError, match="en-gb, en-us, fr, fr-ca, and not 'de'"):
        read_pairs(path, target="de")
    with pytest.raises(InputError, match="line 2: 'fr' could be fr-ca or fr-fr"):
        read_pairs(write("b.tmx", tmx(tu(en="a", fr_CA="b", fr_FR="c"))))


def test_xliff_states(write):
    units = [
        ("", 'state="final" state-qualifier="fuzzy-match"'),
        ("", 'state-qualifier="fuzzy-match"'),
        ("", 'state="needs-review-translation"'),
        ('translate="no"', ""),
    ]
    other = "<alt-trans><source>x</source><target>y</target></alt-trans>"
    body = "".join(
        f"<trans-unit {unit}>{other}<source>a</source><target {target}>b</target></trans-unit>\n"
        for unit, target in units
    )
    pairs, causes = read_with_causes(write("a.xlf", xliff1(body)), source="de", target="en")
    assert (pairs, list(causes.values())) == ([("b", "a")], [[3], [4], [5]])


def catalogue(body, language="pl", charset="UTF-8", rule="n==1 ? 2 : n<5 ? 0 : 1"):
    fields = f"Language: {language}\\nContent-Type: text/plain; charset={charset}\\n"
    return f'msgid ""\nmsgstr "{fields}Plural-Forms: nplurals=3; plural={rule};\\n"\n{body}'


def test_po_entries(write):
    body = (
        '#, c-format, fuzzy\nmsgid "x"\nmsgstr "y"\n'
        'msgctxt "menu"\nmsgid "file"\nmsgid_plural "fi"\n"les"\n'
        'msgstr[0] "few"\nmsgstr[1] "many"\nmsgstr[2] "\\303\\263ne"\n'
        '#~ msgid "old"\n#~ msgstr "alt"\n'
    )
    assert read_with_causes(write("a.po", catalogue(body))) == (
        [("file", "óne"), ("files", "few")],
        {"a fuzzy translation": [4], "an obsolete entry": [13]},
    )


def test_po_as_people_type_it(write):
    entries = '#note\nmsgid\t"a"\nmsgstr "b"\nmsgid "a"\nmsgstr "c"\n#,fuzzy\nmsgid "d"\nmsgstr "e"'
    expected = [("a", "b"), ("a", "c")], {"a fuzzy translation": [7]}
    assert read_with_causes(write("a.po", entries)) == expected


def test_a_json_array_keeps_its_spellings_and_lines(write):
    records = '[{"src": "a\tb", "tgt": 1e5},\n{"src": "\\ud800", "tgt": "c"},\n]'
    expected = [("a\tb", "1e5")], {"text that is not valid Unicode": [2]}
    assert read_with_causes(write("a.json", records)) == expected


def test_xml_with_many_lines_and_an_undeclared_prefix(write):
    units = tu(en="a", de="b").replace("<tu>", '<tu x:id="1">') + "\n" * 70_000 + "<tu>\n</tu>"
    expected = [("a", "b")], {"an empty source": [70_003]}
    assert read_with_causes(write("a.tmx", tmx(units))) == expected


def test_a_folder_of_several_languages(write, tmp_path):
    for language in ("de", "fr"):
        write(f"{language}/a.po", catalogue(f'msgid "a"\nmsgstr "in {language}"', language))
    with pytest.raises(InputError, match="target languages differ: de in .* fr in .*--target"):
        read_pairs(tmp_path)
    assert read_with_causes(tmp_path, target="fr")[0] == [("a", "in fr")]
    assert read_with_causes(tmp_path, source="fr")[0] == [("in fr", "a")]


@pytest.mark.parametrize("blank", [0, 300_000])
@pytest.mark.parametrize("name", ["a.po", "a.tmx"])
def test_a_declared_charset_is_refused_in_a_file_that_is_utf8(write, name, blank):
    gap = "\n" * blank
    text = catalogue(f'{gap}msgid "size"\nmsgstr "Größe"', charset="ISO-8859-1")
    if name == "a.tmx":
        units = f'<tu><tuv xml:lang="en"><seg>size</seg></tuv>{gap}<tuv xml:lang="de"><seg>Größe'
        text = '<?xml version="1.0" encoding="ISO-8859-1"?><tmx><header srclang="en"/><body>'
        text += f"{units}</seg></tuv></tu></body></tmx>"
    path, line = write(name, text), text.count("\n", 0, text.index("ö")) + 1
    with pytest.raises(InputError, match=f"ISO-8859-1, but line {line} is in UTF-8.*--encoding"):
        read_pairs(path)
    assert read_pairs(path, encoding="utf-8") == [("size", "Größe")]
    with pytest.warns(Notice, match="looks like UTF-8"):
        assert read_pairs(path, encoding="latin-1") == [("size", "GrÃ¶Ã\x9fe")]


def test_a_declared_charset_is_honoured(write):
    prolog = '<?xml version="1.0" encoding="GB18030"?>'
    memory = tmx(tu(en="dog", zh="狗"), prolog=prolog).encode("gb18030")
    assert read_pairs(write("a.tmx", memory)) == [("dog", "狗")]
    entries = catalogue('msgid "dog"\nmsgstr "пёс"', charset="KOI8-R").encode("koi8-r")
    assert read_pairs(write("a.po", entries)) == [("dog", "пёс")]


@pytest.mark.parametrize(
    "doctype",
    [
        '<!DOCTYPE tmx [<!ENTITY e "expanded">]>',
        '<!DOCTYPE tmx [<!ENTITY e SYSTEM "{folder}/e.txt">]>',
        '<!DOCTYPE tmx SYSTEM "{folder}/e.dtd">',
    ],
)
def test_entities_are_never_expanded(write, tmp_path, doctype):
    write("e.txt", "fetched")
    write("e.dtd", '<!ENTITY e "fetched">')
    prolog = doctype.format(folder=tmp_path.as_uri())
    with pytest.raises(InputError, match="the entity &e; is not one of XML's own"):
        read_pairs(write("a.tmx", tmx(tu(en="a &e;", de="b"), prolog=prolog)))


def nested(depth):
    return "<hi>" * depth + "a" + "</hi>" * depth


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "a\tb\nLONG", "line 2: a line is longer than the limit of 10,000,000"),
        ("a.json", '[{"source": "LONG', "a record is longer than the limit"),
        ("a.tmx", tmx(tu(en="LONG", de="b")), "an element is longer than the limit"),
        ("a.tmx", tmx("<!--LONG-->"), "an element is longer than the limit"),
        ("a.tmx", tmx(tu(en=nested(MAX_NESTING), de="b")), "line 2: the nesting is deeper"),
        ("a.jsonl", '{"a":' * 5000, "line 1: the nesting is deeper than the limit of 200"),
        ("a.json", "[" * 5000, "the nesting is deeper"),
        ("a.json", '[{"source": "a", "target": "b"},\n{"sou', "line 2: invalid JSON"),
        ("a.tmx", tmx(tu(en="a", de="b"))[:-3], "line 3: the XML is not valid"),
        ("a.tmx", "<html/>", "holds <html>, not <tmx>"),
        ("a.po", 'msgid "a"\nmsgstr "b', "line 2: .* is not valid PO"),
        ("a.po", catalogue("", rule="open(n)"), "Plural-Forms rule is not valid"),
        ("a.xlsx", "text", "not an xlsx workbook"),
        ("a.parquet", "text", "not Parquet"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(write, name, content, message):
    content = content.replace("LONG", "x" * (MAX_LINE + 600_000))
    with pytest.raises(InputError, match=message):
        read_pairs(write(f"{name}.gz", gzip.compress(content.encode(), 1)))


def test_brackets_in_a_text_are_no_nesting(write):
    text = "[" * 5000
    assert read_pairs(write("a.jsonl", f'{{"src": "{text}", "tgt": "b"}}')) == [(text, "b")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (">dog<", ">LONG<", "longer than the limit"),
        (">dog<", f">{nested(MAX_NESTING)}<", "nesting is deeper"),
        ("<worksheet", '<!DOCTYPE worksheet [<!ENTITY e "x">]><worksheet', "the entity &e;"),
    ],
    ids=["length", "nesting", "entity"],
)
def test_limits_inside_a_workbook(tmp_path, old, new, message):
    new = new.replace("LONG", "x" * (MAX_LINE + 600_000))
    clean = workbook(tmp_path / "clean.xlsx", Pairs=[("dog", "Hund")])
    with zipfile.ZipFile(clean) as before, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as after:
        for name in before.namelist():
            after.writestr(name, before.read(name).replace(old.encode(), new.encode()))
    with pytest.raises(InputError, match=message):
        read_pairs(tmp_path / "a.xlsx")


def test_a_workbook_that_unpacks_too_far(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_UNPACKED", 1000)
    with pytest.raises(InputError, match="unpacks to more than the limit of 1,000 bytes"):
        read_pairs(workbook(tmp_path / "a.xlsx", Pairs=[("a", "b")]))
