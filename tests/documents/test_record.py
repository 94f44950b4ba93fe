"""Translating, reviewing, changing the sources and translating again, in every format."""

import csv
import io
import json
import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import polib
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import keras_seq2seq as ks
from tests.documents.test_po import catalogue, compiled
from tests.documents.test_tables import saved

SAMPLE = Path(__file__).parents[1] / "samples" / "record-1"


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return saved(book)


def cue(key, text, comma=","):
    return f"{key}\n00:00:{key:02}{comma}000 --> 00:00:{key:02}{comma}900\n{text}\n\n"


def units(version, unit):
    file = f'<xliff version="{version}" srcLang="en" trgLang="de"><file>{{}}</file></xliff>'
    return lambda rows: file.format("".join(unit.format(*row) for row in rows))


def cells(path):
    if path.suffix == ".xlsx":
        return [[x or "" for x in row] for row in openpyxl.load_workbook(path).active.values]
    return list(csv.reader(io.StringIO(path.read_text()), delimiter=",\t"[path.suffix == ".tsv"]))


def column(path):
    return [row[-1] for row in cells(path)[1:]]


def targets(path):
    return [each.text or "" for each in ElementTree.parse(path).iter("target")]


def cue_texts(path):
    return re.findall(r"-->.*\n(.+)", path.read_text())


def table(rows, delimiter):
    return "".join(f"{x}{delimiter}{y}\n" for x, y in [("id", "source"), *rows])


# How the sources, each with an id, are saved, and how another tool reads the translations.
FORMATS = {
    "txt": (lambda rows: "".join(f"{y}\n" for _, y in rows), lambda x: x.read_text().splitlines()),
    "srt": (lambda rows: "".join(cue(*row) for row in rows), cue_texts),
    "vtt": (lambda rows: "WEBVTT\n\n" + "".join(cue(*row, ".") for row in rows), cue_texts),
    "json": (
        lambda rows: json.dumps(dict(rows), indent=1),
        lambda x: list(json.loads(x.read_text()).values()),
    ),
    "array.json": (
        lambda rows: json.dumps({"steps": [y for _, y in rows]}),
        lambda x: json.loads(x.read_text())["steps"],
    ),
    "csv": (lambda rows: table(rows, ","), column),
    "tsv": (lambda rows: table(rows, "\t"), column),
    "xlsx": (lambda rows: workbook([("id", "source"), *rows]), column),
    "po": (
        lambda rows: "".join(f'msgctxt "{x}"\nmsgid "{y}"\nmsgstr ""\n\n' for x, y in rows),
        lambda x: [entry.msgstr for entry in polib.pofile(x) if not entry.obsolete],
    ),
    "xlf": (units("1.2", '<trans-unit id="{}"><source>{}</source></trans-unit>'), targets),
    "2.xlf": (units("2.0", '<unit id="{}"><segment><source>{}</source></segment></unit>'), targets),
}
START = {1: "one.", 3: "in 30 days.", 5: "three."}


class Project:
    def __init__(self, suffix, translate, folder):
        self.suffix, self._translate = suffix, translate
        self.out, self.record = folder / f"out.{suffix}", folder / f".out.{suffix}.translated"

    def run(self, sources, *flags):
        content = FORMATS[self.suffix][0](sorted(sources.items()))
        return self._translate(f"a.{self.suffix}", content, *flags, out=self.out.name)

    def texts(self):
        return FORMATS[self.suffix][1](self.out)

    def edit(self, old, new):
        if self.suffix == "xlsx":
            self.out.write_bytes(
                workbook([new if x == old else x for x in row] for row in cells(self.out))
            )
        else:
            self.out.write_text(self.out.read_text().replace(old, new, 1))

    def holds(self, text):
        """In the output, or in a backup."""
        found = []
        for each in self.out.parent.glob(f"{self.out.name}*"):
            is_book = self.suffix == "xlsx"
            book = is_book and openpyxl.load_workbook(io.BytesIO(each.read_bytes()))
            found.append(str(list(book.active.values)) if is_book else each.read_text())
        return text in "".join(found)


@pytest.fixture(params=FORMATS)
def project(request, translate, tmp_path):
    return Project(request.param, translate, tmp_path)


def test_a_second_run_keeps_edits_and_searches_nothing(project, model):
    project.run(START)
    project.edit("ONE.", "Eins.")
    edited, model.seen = project.out.read_bytes(), []
    for _ in range(2):
        done = project.run(START)
        assert done.status == 0 and "0 translated, 3 kept" in done.log and "Review" not in done.log
        assert project.texts() == ["Eins.", "IN 30 DAYS.", "THREE."] and not model.seen
    assert project.suffix == "xlsx" or project.out.read_bytes() == edited


def test_its_own_translation_of_a_changed_source_is_redone(project, model):
    project.run(START)
    project.edit("THREE.", "Drei.")
    model.seen = []
    done = project.run({0: "new.", 3: "in 7 days.", 1: "one.", 5: "three.", 6: "last."})
    assert project.texts() == ["NEW.", "ONE.", "IN 7 DAYS.", "Drei.", "LAST."]
    assert sorted(model.seen) == ["in 7 days.", "last.", "new."] and "Review" not in done.log


def test_a_person_s_translation_of_a_changed_source_stays_and_is_listed(project):
    project.run(START)
    project.edit("IN 30 DAYS.", "In 30 Tagen.")
    changed = START | {3: "in 7 days."}
    done = project.run(changed)
    if project.suffix == "po":  # there it is another message
        assert '#~ msgstr "In 30 Tagen."' in done.text and "whose source is gone" in done.log
        assert compiled(done.path).pgettext("3", "in 7 days.") == "IN 7 DAYS."
        project.run(START)
        assert project.texts()[1] == "In 30 Tagen."
        return
    assert project.texts() == ["ONE.", "In 30 Tagen.", "THREE."]
    assert "has changed since a person" in done.log and "has changed" in project.run(changed).log
    project.edit("In 30 Tagen.", "In 7 Tagen.")
    assert "has changed" not in project.run(changed).log


def test_a_person_s_translation_outlives_its_source(project):
    project.run(START)
    project.edit("ONE.", "Eins.")
    done = project.run({5: "three."})
    assert project.holds("Eins.") and "person's" in done.log
    assert "IN 30 DAYS." not in project.texts()


def test_without_a_record_everything_is_a_person_s(project, model):
    project.run(START)
    project.record.unlink()
    model.answers = {"one.": "Eins."}
    assert project.run(START, "--beam-size", 2).status == 0
    assert project.texts() == ["ONE.", "IN 30 DAYS.", "THREE."]
    project.run(START, "--overwrite")
    assert project.texts() == ["Eins.", "IN 30 DAYS.", "THREE."]


def test_other_options_redo_only_its_own(project, model):
    project.run(START)
    project.edit("THREE.", "Drei.")
    model.answers = {"one.": "Eins.", "three.": "3."}
    project.run(START, "--beam-size", 2)
    assert project.texts() == ["Eins.", "IN 30 DAYS.", "Drei."]


def test_a_failure_is_tried_again_and_leaves_no_old_translation(project, model):
    project.run(START)
    model.answers = {"in 7 days.": " "}
    changed = START | {3: "in 7 days."}
    for _ in range(2):
        assert project.run(changed).status == 2 and "IN 30 DAYS." not in project.texts()
    assert ("in 7 days." in project.texts()) == (
        project.suffix in ["txt", "srt", "vtt", "array.json"]
    )
    model.answers = {}
    assert project.run(changed).status == 0
    assert project.texts() == ["ONE.", "IN 7 DAYS.", "THREE."]


def test_an_unrelated_file_is_not_replaced(project, model):
    other = FORMATS[project.suffix][0]([(8, "Milk"), (9, "Bread")])
    other = other.replace("steps", "shop").encode() if isinstance(other, str) else other
    for content in other, b"\xff\x00 no text":
        project.out.write_bytes(content)
        done = project.run(START)
        assert done.status == 2 and "--overwrite" in done.log and not model.seen
        assert project.out.read_bytes() == content
    assert project.run(START, "--overwrite").status == 0 and project.texts()[0] == "ONE."


def test_what_is_saved_during_a_run_counts(project, model, tmp_path):
    project.run(START)
    search, file = model.results, tmp_path / f"a.{project.suffix}"

    def meanwhile(sources, **options):
        project.edit("ONE.", "Eins.")
        content = FORMATS[project.suffix][0]([*START.items(), (7, "four."), (8, "five.")])
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        model.results = search
        return search(sources, **options)

    model.results = meanwhile
    assert project.run(START | {7: "four."}).status == 0
    assert project.texts() == ["Eins.", "IN 30 DAYS.", "THREE.", "FOUR.", "FIVE."]


@pytest.mark.parametrize("suffix", [x for x in FORMATS if x != "xlsx"])
@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.dictionaries(st.integers(1, 6), st.sampled_from("abc"), min_size=1), max_size=4))
def test_no_history_loses_an_edit_or_keeps_an_old_output(translate, tmp_path, suffix, versions):
    for each in tmp_path.iterdir():
        each.unlink()
    project, edits = Project(suffix, translate, tmp_path), []
    for version in versions:
        sources = {key: f"say {text}." for key, text in version.items()}
        assert project.run(sources).status == 0
        assert all(map(project.holds, edits))
        own = [text for text in project.texts() if text.isupper()]
        assert set(own) <= {each.upper() for each in sources.values()}
        assert len(project.texts()) >= len(sources)
        if own:
            edits.append(f"Edit {len(edits)}.")
            project.edit(own[-1], edits[-1])


def test_a_stopped_job_goes_on(translate, model, tmp_path):
    lines, search = [f"line {i}" for i in range(100, 130)], model.results

    def stopping(sources, **options):
        if len(model.seen) > 10:
            raise KeyboardInterrupt
        return search(sources, **options)

    model.results = stopping
    done = translate("a.txt", "\n".join(lines), "--batch-size", 2)
    assert done.status == 130 and not done.path.exists()
    with (tmp_path / ".out.txt.translated").open("a") as record:
        record.write('\n{"a line that a kill cut sh')
    model.results = search
    done = translate("a.txt", "\n".join(lines))
    assert done.text == "\n".join(lines).upper() and sorted(model.seen) == lines
    assert "LINE" not in (tmp_path / ".out.txt.translated").read_text()


def test_a_touch_costs_nothing_and_a_read_only_output_fails_first(translate, model, tmp_path):
    search = model.results
    model.results = lambda *x, **y: os.utime(tmp_path / "a.txt", (1, 1)) or search(*x, **y)
    done = translate("a.txt", "a")
    assert (done.status, done.text) == (0, "A")
    done.path.chmod(0o444)
    assert "read-only" in translate("a.txt", "b").log and model.seen == ["a"]


def test_a_damaged_or_newer_record_is_named(translate, tmp_path):
    for text, cause in [
        ('{"format_version": 9}', "Upgrade"),
        ("<<<<<<< HEAD", "line 1 is damaged"),
    ]:
        (tmp_path / ".out.txt.translated").write_text(text)
        done = translate("a.txt", "a")
        assert done.status == 2 and cause in done.log and not done.path.exists()


def test_the_stored_record_tells_whose_each_text_is(translate, tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    done = translate("a.csv", "id,source\n1,first\n2,second\n")
    assert done.text == "id,source,translation\n1,first,FIRST\n2,second,Zwei\n"
    assert "line 3 has changed since a person" in done.log


def test_equal_lines_keep_their_own_edits(translate):
    done = translate("a.txt", "yes\na\nyes\nb\nyes\n")
    done.path.write_text("Doch\nA\nYES\nB\nJa\n")
    assert translate("a.txt", "c\nyes\na\nyes\nb\nyes\n").text == "C\nDoch\nA\nYES\nB\nJa\n"


def test_cues_that_a_person_has_retimed_added_or_deleted(translate):
    sources = [(1, "a."), (2, "b."), (5, "c."), (7, "d.")]
    done = translate("a.srt", "".join(cue(*each) for each in sources))
    edited = cue(1, "A.").replace("900", "950") + cue(2, "B.") + cue(3, "Mehr.") + cue(5, "C.")
    done.path.write_bytes(edited.replace("\n", "\r\n").encode("utf-8-sig"))
    for _ in range(2):
        done = translate("a.srt", "".join(cue(*each) for each in [*sources, (9, "e.")]))
        assert done.text == "\ufeff" + (edited + cue(9, "E.")).replace("\n", "\r\n")


def test_comments_reviews_and_the_header_of_a_catalogue_stay(translate):
    template = '#: a.c:{}\n#, c-format\nmsgid "a"\nmsgstr ""\n\nmsgid "b"\nmsgstr ""\n'
    done = translate("a.pot", template.format(1), out="de.po")
    book = polib.pofile(done.path)
    book.metadata["Last-Translator"], book[0].tcomment = "Ada", "Ask sales"
    book[1].flags.remove("fuzzy")  # approved as it stands
    book.save()
    done = translate("a.pot", template.format(2), "--beam-size", 3, out="de.po")
    book = polib.pofile(done.path)
    assert book.metadata["Last-Translator"] == "Ada" and "1 translated, 1 kept" in done.log
    assert (book[0].tcomment, book[0].occurrences) == ("Ask sales", [("a.c", "2")])
    assert [entry.flags for entry in book] == [["fuzzy", "c-format"], []]
    compiled(done.path)


def test_its_own_translation_is_redone_where_msgmerge_has_moved_it(translate):
    done = translate("de.po", catalogue('msgid "in 30 days"\nmsgstr ""\n'), out="de.po")
    done = translate("de.po", done.text.replace("in 30", "in 7"), out="de.po")
    assert [entry.msgstr for entry in polib.pofile(done.path)] == ["Ja", "IN 7 DAYS"]


@pytest.mark.parametrize("suffix", ["xlf", "2.xlf"])
def test_notes_and_states_of_xliff_stay(translate, tmp_path, suffix):
    project = Project(suffix, translate, tmp_path)
    project.run(START)
    if suffix == "xlf":
        project.edit("</target>", "</target><note>Ask sales</note>")
    else:
        project.edit("<segment", "<notes><note>Ask sales</note></notes><segment")
    project.edit(
        'state="initial"' if "2" in suffix else 'state="needs-review-translation"', 'state="final"'
    )
    done = project.run(START | {0: "new."}, "--beam-size", 2)
    first = list(ElementTree.parse(done.path).find("file"))[1]
    assert (
        first.findtext(".//note") == "Ask sales" and first.find(".//*[@state='final']") is not None
    )
    assert "3 translated, 1 kept" in done.log and not list(tmp_path.glob("*~"))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_table_keeps_other_languages_and_a_person_s_columns(translate, suffix):
    def run(rows, target):
        rows = [["id", "English", "price"], *rows]
        content = workbook(rows) if suffix == "xlsx" else "".join(",".join(x) + "\n" for x in rows)
        return translate(f"a.{suffix}", content, "--target", target)

    run([["x", "a", "1"], ["y", "b", "2"]], "German")
    done = run([["x", "a", "1"], ["y", "b", "2"]], "French")
    rows = cells(done.path)
    assert rows[:2] == [["id", "English", "price", "German", "French"], ["x", "a", "1", "A", "A"]]
    rows = [rows[0] + ["note"], rows[2] + ["fine"], rows[1] + [""]]  # sorted, too
    text = "".join(";".join(row) + "\n" for row in rows)
    done.path.write_bytes(workbook(rows) if suffix == "xlsx" else text.encode())
    changed = [["w", "new", "0"], ["x", "c", "1"], ["y", "b", "3"]]
    assert "a text for 'de' whose source has changed" in run(changed, "French").log
    assert cells(run(changed, "German").path) == [
        ["id", "English", "price", "German", "French", "note"],
        ["w", "new", "0", "NEW", "NEW", ""],
        ["x", "c", "1", "C", "C", ""],
        ["y", "b", "3", "B", "B", "fine"],
    ]


def test_a_workbook_that_cannot_be_merged_whole_is_kept_beside(translate, tmp_path):
    done = translate("a.xlsx", workbook([["source"], ["a"]]))
    translate("a.xlsx", workbook([["source"], ["a"], ["b"]]))
    book = openpyxl.load_workbook(done.path)
    book.active["B2"].comment = openpyxl.comments.Comment("Ask sales", "Ada")
    book.save(done.path)
    edited = done.path.read_bytes()
    assert not list(tmp_path.glob("*~"))
    assert "out.xlsx.~1~" in translate("a.xlsx", workbook([["source"], ["a"], ["c"]])).log
    assert (tmp_path / "out.xlsx.~1~").read_bytes() == edited


def test_from_python(model, tmp_path):
    (tmp_path / "a.csv").write_text("k,label\n1,a\n2,FAIL\n")
    with pytest.warns(UserWarning) as notices:
        report = ks.translate_file("model", tmp_path / "a.csv", tmp_path / "b.csv", source="label")
    assert (report.translated, report.kept, [x.number for x in report.failed]) == (1, 0, [3])
    assert "line 3 is not translated" in str(notices[-1].message)
    with pytest.raises(ValueError, match="beams"):
        ks.translate_file("model", tmp_path / "a.csv", tmp_path / "b.csv", source=2, beams=2)
