"""What people and their tools do to an output between two runs."""

import json
import shutil
import subprocess
from datetime import datetime

import openpyxl
import polib
import pytest

from keras_seq2seq.documents import plan
from tests.documents.test_record import Project, cells, cue, units, workbook
from tests.documents.test_tables import saved

HEAD = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n\n'
needs_msgmerge = pytest.mark.skipif(not shutil.which("msgmerge"), reason="gettext is not installed")


def edit(outcome, old, new):
    assert old in outcome.text
    outcome.path.write_bytes(outcome.text.replace(old, new, 1).encode())


def pot(*msgids):
    return HEAD + "".join(f'msgid "{x}"\nmsgstr ""\n\n' for x in msgids)


def everything(folder):
    return "".join(x.read_text() for x in folder.glob("out*"))


def test_a_line_break_in_a_cell(translate):
    translate("a.csv", 'source,target\n"one.\nTwo.",\nthree.,\n')
    done = translate("a.csv", 'source,target\n"one.\nTwo.",\nthree.,\nfour.,\n')
    assert [row[1] for row in cells(done.path)[1:]] == ["ONE.\nTWO.", "THREE.", "FOUR."]


def test_csv_with_a_line_break_in_a_person_s_translation(translate):
    edit(translate("a.csv", "source,target\none,\ntwo,\n"), "ONE", '"Eins\nUno"')
    assert "Uno" in translate("a.csv", "source,target\none,\ntwo,\nthree,\n").text


def test_xliff_2_keeps_an_edit_that_equals_the_source(translate, tmp_path, model):
    model.answers["Download"] = "Herunterladen"
    project = Project("2.xlf", translate, tmp_path)
    project.run({1: "Download"})
    project.edit("Herunterladen", "Download")
    project.run({1: "Download"})
    assert project.texts() == ["Download"]


def test_an_edit_in_the_source_column_of_the_output_is_not_lost(translate, tmp_path):
    edit(translate("a.csv", "id,source\n1,teh dog\n2,cat\n"), "teh dog", "the dog")
    translate("a.csv", "id,source\n1,teh dog\n2,cat\n3,cow\n")
    assert "the dog" in everything(tmp_path)


def test_an_unrelated_table_with_numbered_rows(translate, tmp_path):
    (tmp_path / "out.csv").write_text("id,source,target\n1,Invoice,Rechnung\n2,Tax,Steuer\n")
    done = translate("a.csv", "id,source,target\n1,dog,\n2,cat,\n")
    assert done.status and "Invoice" in done.text


def test_a_column_without_a_name_spares_a_new_column_of_the_sources(translate):
    done = translate("a.csv", "source,target\ndog,\ncat,\nox,\n")
    done.path.write_text("source,target,\ndog,DOG,check this\ncat,CAT,\nox,OX,\n")
    done = translate("a.csv", "source,target,price\ndog,,10\ncat,,20\nox,,30\n")
    assert cells(done.path)[1][2] == "10"


def test_json_in_place_keeps_the_source_of_a_failed_message(translate):
    done = translate("a.json", '{"a": "dog", "b": "FAIL here"}', "--overwrite", out="a.json")
    assert "FAIL here" in done.text


def test_an_edit_saved_while_the_output_is_assembled_stays(translate, monkeypatch):
    done, rows = translate("a.txt", "dog\n"), plan.Plan.record

    def slow(self, content):  # many seconds for a large file
        monkeypatch.setattr(plan.Plan, "record", rows)
        edit(done, "DOG", "Hund")
        return rows(self, content)

    monkeypatch.setattr(plan.Plan, "record", slow)
    assert translate("a.txt", "dog\ncat\n").text == "Hund\nCAT\n"


@pytest.mark.parametrize("suffix", ["csv", "xlf", "srt"])
def test_overwrite_keeps_entries_that_only_the_output_has(translate, tmp_path, suffix):
    project = Project(suffix, translate, tmp_path)
    project.run({1: "one.", 2: "two."})
    project.edit("TWO.", "Zwei.")
    project.record.unlink()
    project.run({1: "one."}, "--overwrite")
    assert project.holds("Zwei.")


def test_xliff_keeps_a_reviewer_s_context_group(translate, tmp_path):
    make = units("1.2", '<trans-unit id="{}"><source>{}</source></trans-unit>')
    done = translate("a.xlf", make([(1, "One.")]))
    edit(
        done,
        "</target>",
        '</target><context-group><context context-type="x-why">Ask Anna</context></context-group>',
    )
    translate("a.xlf", make([(1, "One."), (2, "Two.")]))
    assert "Ask Anna" in everything(tmp_path)


def test_an_edited_title_row_and_a_new_empty_column_stay(translate, tmp_path):
    done = translate("a.csv", "Shop texts,,\nid,source,target\n1,dog,\n")
    done.path.write_text("Shop texts v2,,,\nid,source,target,Checked by\n1,dog,DOG,\n")
    done = translate("a.csv", "Shop texts,,\nid,source,target\n1,dog,\n2,cat,\n")
    assert "v2" in done.text and "Checked by" in done.text


def test_a_failed_message_loses_no_description(translate, tmp_path):
    def make(x):
        return json.dumps(
            {"a": {"message": x, "description": "d"}, "b": {"message": "ox", "description": "e"}}
        )

    edit(translate("a.json", make("dog")), '"d"', '"Ask Anna"')
    translate("a.json", make("FAIL"))
    assert "Ask Anna" in everything(tmp_path)


def test_po_keeps_a_person_s_flags(translate):
    done = translate("a.pot", pot("dog"), out="de.po")
    edit(done, "#, fuzzy", "#, no-wrap, read-only")
    assert "read-only" in translate("a.pot", pot("dog", "cat"), out="de.po").text


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "po", "xlf", "2.xlf", "json", "txt", "srt"])
def test_a_reviewer_returns_a_copy_of_the_version_before(translate, tmp_path, suffix):
    project = Project(suffix, translate, tmp_path)
    project.run({1: "one.", 3: "in 30 days."})
    sent = project.out.read_bytes()
    project.run(new := {1: "one.", 3: "in 7 days.", 5: "new."})
    project.out.write_bytes(sent)
    project.edit("ONE.", "Eins.")
    done = project.run(new)
    assert "IN 30 DAYS." not in project.texts() or "Review" in done.log
    assert project.texts()[-1] == "NEW."


@pytest.mark.parametrize("suffix", ["csv", "po", "xlf"])
def test_an_entry_missing_from_the_output_comes_back(translate, tmp_path, suffix):
    project = Project(suffix, translate, tmp_path)
    project.run({1: "one."})
    old = project.out.read_bytes()
    project.run({1: "one.", 2: "two."})
    project.out.write_bytes(old)
    project.run({1: "one.", 2: "two."}, "--overwrite")
    assert project.texts() == ["ONE.", "TWO."]


@needs_msgmerge
def test_msgmerge_copies_its_output_to_a_like_msgid(translate, tmp_path):
    old, new = "The trial ends in 30 days", "The trial ends in 7 days"
    done = translate("a.pot", pot(old), out="de.po")
    (tmp_path / "a.pot").write_text(pot(old, new))
    subprocess.run(["msgmerge", "-qU", done.path, tmp_path / "a.pot"], check=True)
    done = translate("a.pot", pot(old, new), out="de.po")
    assert "7" in polib.pofile(done.path).find(new).msgstr or "Review" in done.log


@needs_msgmerge
def test_msgmerge_spreads_its_output_over_new_plural_forms(translate, tmp_path):
    done = translate("a.pot", pot("30 files"), out="de.po")
    new = HEAD + 'msgid "30 files"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    (tmp_path / "a.pot").write_text(new)
    subprocess.run(["msgmerge", "-qU", done.path, tmp_path / "a.pot"], check=True)
    done = translate("a.pot", new, out="de.po")
    assert "%d" in polib.pofile(done.path)[0].msgstr_plural[1] or "Review" in done.log


@needs_msgmerge
def test_msgmerge_moves_a_person_s_translation(translate, tmp_path):
    old, new = "The trial ends in 30 days", "The trial ends in 7 days"
    done = translate("a.pot", pot(old), out="de.po")
    edit(done, old.upper(), "30 Tage"), edit(done, "#, fuzzy\n", "")
    translate("a.pot", pot(old), out="de.po")
    (tmp_path / "a.pot").write_text(pot(new))
    subprocess.run(["msgmerge", "-qU", done.path, tmp_path / "a.pot"], check=True)
    assert "Review" in translate("a.pot", pot(new), out="de.po").log


def test_its_own_output_goes_with_its_key(translate):
    translate("a.json", '{"a": "one", "b": "two"}')
    assert json.loads(translate("a.json", '{"a": "one"}').text) == {"a": "ONE"}


def test_arb_follows_a_renamed_placeholder(translate):
    def arb(x):
        return json.dumps(
            {"@@locale": "en", "a": f"hi {{{x}}}", "@a": {"placeholders": {x: {"type": "String"}}}}
        )

    translate("app_en.arb", arb("name"), out="app_de.arb")
    done = translate("app_en.arb", arb("user"), out="app_de.arb")
    assert json.loads(done.text) == {
        "@@locale": "de",
        "a": "HI {user}",
        "@a": {"placeholders": {"user": {"type": "String"}}},
    }


def test_json_key_that_leaves_and_returns_is_translated_anew(translate):
    translate("a.json", '{"a": "one", "b": "in 30 days"}')
    translate("a.json", '{"a": "one"}')
    done = translate("a.json", '{"a": "one", "b": "in 7 days"}')
    assert json.loads(done.text)["b"] == "IN 7 DAYS"


def test_json_key_that_leaves_and_returns_is_listed(translate):
    edit(translate("a.json", '{"a": "one", "b": "in 30 days"}'), "IN 30 DAYS", "in 30 Tagen")
    translate("a.json", '{"a": "one"}')
    assert "Review" in translate("a.json", '{"a": "one", "b": "in 7 days"}').log


@pytest.mark.parametrize("suffix", ["txt", "json", "array.json", "csv", "xlsx"])
def test_an_emptied_source_loses_its_old_translation(translate, tmp_path, suffix):
    project = Project(suffix, translate, tmp_path)
    project.run({1: "one.", 3: "in 30 days.", 5: "three."})
    project.run({1: "one.", 3: "", 5: "three."})
    assert "IN 30 DAYS." not in project.texts()


def test_xliff_drops_an_old_output_of_a_unit_that_is_no_longer_translated(translate):
    make = units("1.2", '<trans-unit id="1" translate="{}"><source>{}</source></trans-unit>')
    translate("a.xlf", make([("yes", "30 days")]))
    assert "30 DAYS" not in translate("a.xlf", make([("no", "7 days")])).text


def test_each_sheet_has_its_record(translate):
    book = openpyxl.Workbook()
    for title, texts in ("A", ["in 30 days", "dog"]), ("B", ["cat"]):
        sheet = book.create_sheet(title)
        for row in [["source", "target"], *([x] for x in texts)]:
            sheet.append(row)
    path = translate("a.xlsx", saved(book), "--sheet", "A", out="a.xlsx").path
    translate("a.xlsx", path.read_bytes(), "--sheet", "B", out="a.xlsx")
    book = openpyxl.load_workbook(path)
    book["A"]["A2"] = "in 7 days"
    translate("a.xlsx", saved(book), "--sheet", "A", out="a.xlsx")
    assert openpyxl.load_workbook(path)["A"]["B2"].value == "IN 7 DAYS"


def test_a_person_s_own_line_is_not_the_translation_of_a_new_one(translate):
    edit(translate("a.txt", "one\ntwo\n"), "TWO\n", "TWO\nTranslated by Anna\n")
    assert "THREE" in translate("a.txt", "one\ntwo\nthree\n").text


def test_a_person_s_own_item_is_not_the_translation_of_a_new_one(translate):
    edit(translate("a.json", '{"x": ["one"]}'), '"ONE"', '"ONE", "Nur hier"')
    assert "TWO" in translate("a.json", '{"x": ["one", "two"]}').text


def test_the_translation_of_a_removed_line_is_not_given_to_a_later_new_one(translate):
    edit(translate("a.txt", "one\nin 30 days\nend\n"), "IN 30 DAYS", "in 30 Tagen")
    translate("a.txt", "one\nend\n")
    done = translate("a.txt", "one\nin 7 days\nend\n")
    assert "IN 7 DAYS" in done.text or "Review" in done.log


@pytest.mark.parametrize("suffix", ["txt", "vtt"])
def test_an_output_cleared_to_a_blank_line_is_filled(translate, tmp_path, suffix):
    project = Project(suffix, translate, tmp_path)
    project.run({1: "one.", 2: "two."})
    project.out.write_text("WEBVTT\n" if suffix == "vtt" else "\n")
    project.run({1: "one.", 2: "two."})
    assert "one." not in project.texts()


def test_a_person_s_key_stays_with_its_item_of_an_array(translate):
    done = translate("a.json", '{"x": [{"t": "dog"}, {"t": "cat"}]}')
    edit(done, '"DOG"', '"DOG", "gender": "m"')
    done = translate("a.json", '{"x": [{"t": "cow"}, {"t": "dog"}, {"t": "cat"}]}')
    assert json.loads(done.text)["x"][:2] == [{"t": "COW"}, {"t": "DOG", "gender": "m"}]


def test_json_array_edited_item_removed(translate):
    edit(
        translate("a.json", '{"x": [{"t": "dog", "note": "barks"}, {"t": "cat"}]}'),
        "BARKS",
        "bellt",
    )
    done = translate("a.json", '{"x": [{"t": "cat"}]}')
    assert json.loads(done.text)["x"][0] == {"t": "CAT"}


def test_json_array_edited_item_shifts(translate):
    edit(translate("a.json", '{"x": [{"t": "dog"}, {"t": "cat"}]}'), '"CAT"', '"CAT", "g": "f"')
    done = translate("a.json", '{"x": [{"t": "cat"}]}')
    assert len(json.loads(done.text)["x"]) == 1


def test_an_edit_stays_among_items_with_the_same_text(translate):
    def items(*ids):
        return json.dumps({"x": [{"id": x, "t": "Open"} for x in ids]})

    edit(translate("a.json", items(1, 2)), "OPEN", "Offen")
    found = json.loads(translate("a.json", items(2, 1)).text)["x"]
    assert {x["id"]: x["t"] for x in found} == {1: "Offen", 2: "OPEN"}


def test_an_edit_stays_among_rows_with_the_same_source(translate):
    edit(translate("a.csv", "source,context\nOpen,state\nOpen,verb\n"), "OPEN", "Offen")
    done = translate("a.csv", "source,context\nOpen,verb\nOpen,state\n")
    assert ["Open", "state", "Offen"] in cells(done.path)


def test_a_header_in_another_case(translate):
    edit(translate("a.csv", "id,source,target\n1,dog,\n"), "DOG", "Hund")
    done = translate("a.csv", "ID,Source,Target\n1,dog,\n2,cat,\n")
    assert cells(done.path)[1] == ["1", "dog", "Hund"]


def test_another_spelling_of_the_target_is_the_same_column(translate):
    translate("a.csv", "English\nin 30 days\ncat\n", "--target", "German")
    assert "IN 7" in translate("a.csv", "English\nin 7 days\ncat\n", "--target-language", "de").text


def test_xliff_segmented_by_a_cat_tool(translate, tmp_path):
    make = units("1.2", '<trans-unit id="{}"><source>{}</source></trans-unit>')
    done = translate("a.xlf", make([(1, "One.")]))
    edit(done, "</source>", '</source><seg-source><mrk mtype="seg" mid="1">One.</mrk></seg-source>')
    edit(done, "ONE.", '<mrk mtype="seg" mid="1">Eins.</mrk>')
    done = translate("a.xlf", make([(1, "One."), (2, "Two.")]))
    assert "Review" not in done.log and "seg-source" in done.text


def test_xliff_2_split_by_a_cat_tool(translate, tmp_path):
    make = units("2.0", '<unit id="{}"><segment><source>{}</source></segment></unit>')
    done = translate("a.xlf", make([(1, "One. Two.")]))
    split = "<source>{}</source><target>{}</target>"
    segments = "".join(
        f'<segment state="final">{split.format(*x)}</segment>'
        for x in [("One. ", "Eins. "), ("Two.", "Zwei.")]
    )
    done.path.write_text(
        done.text[: done.text.index("<segment")] + segments + "</unit></file></xliff>"
    )
    done = translate("a.xlf", make([(1, "One. Two."), (2, "Three.")]))
    assert "Zwei." in done.text


def test_an_unrelated_json_with_one_key_in_common(translate, tmp_path):
    (tmp_path / "package.json").write_text('{"name": "app", "version": "1.0", "private": true}')
    assert translate("a.json", '{"name": "Name", "a": "b", "c": "d"}', out="package.json").status


def test_cue_numbers_rise_after_a_renumbering(translate):
    def srt(*keys):
        return "".join(f"{i}" + cue(x, f"Text {x}.")[1:] for i, x in enumerate(keys, 1))

    translate("a.srt", srt(1, 2, 5)).path.write_text(srt(2, 5).upper())
    numbers = [x.split()[0] for x in translate("a.srt", srt(1, 2, 3, 5)).text.strip().split("\n\n")]
    assert len(set(numbers)) == len(numbers) and numbers == sorted(numbers)


def test_a_date_in_a_person_s_column_stays_readable(translate):
    done, day = translate("a.xlsx", workbook([("source", "target"), ["dog"]])), datetime(2026, 1, 2)
    done.path.write_bytes(workbook([("source", "target", "checked"), ("dog", "Hund", day)]))
    translate("a.xlsx", workbook([("source", "target"), ["dog"], ["cat"]]))
    assert cells(done.path)[1][2] == "2026-01-02"


def test_excel_saves_the_output_in_cp1252(translate):
    source = "id,source\n1,the café\n2,dog\n"
    done = translate("a.csv", source)
    done.path.write_bytes("id;source;translation\r\n1;the café;Das Café\r\n".encode("cp1252"))
    done = translate("a.csv", source)
    assert done.status == 2 and "Save it as its sources are" in done.log


@pytest.mark.parametrize("out", ["a.csv", "out.csv"])
def test_two_source_columns_in_one_table(translate, tmp_path, out):
    def run(content):
        for name in ("title", "text"):
            done = translate("a.csv", content, "--source", name, "--target", f"{name}_de", out=out)
            content = (tmp_path / "a.csv").read_text()
        return done

    edit(run("title,text\ndog,in 30 days\ncat,soon\n"), "SOON", "bald")
    text = (tmp_path / "a.csv").read_text().replace("in 30", "in 7")
    done = run(text + "ox,never" + ",," * (out == "a.csv") + "\n")
    assert [row[3] for row in cells(done.path)[1:]] == ["IN 7 DAYS", "bald", "NEVER"]
    assert "Review" not in done.log and not list(tmp_path.glob("*~"))


def test_source_and_translation_edited_together_are_not_stale(translate):
    text = translate("a.csv", "id,source,target\n1,30 days,\n", out="a.csv").text
    text = text.replace("30 days", "7 days").replace("30 DAYS", "7 Tage")
    translate("a.csv", text, out="a.csv")
    assert "Review" not in translate("a.csv", text, out="a.csv").log


def test_an_emptied_last_line_is_made_again(translate):
    edit(translate("a.txt", "one\ntwo\n"), "TWO", "")
    assert translate("a.txt", "one\ntwo\n").text == "ONE\nTWO\n"


def test_changed_style_of_webvtt_arrives(translate):
    translate("a.vtt", "WEBVTT\n\n" + cue(1, "one.", ".") + "NOTE old\n")
    done = translate(
        "a.vtt", "WEBVTT\nX-TIMESTAMP-MAP=MPEGTS:9\n\n" + cue(1, "one.", ".") + "NOTE new\n"
    )
    assert "MPEGTS" in done.text and "new" in done.text


def test_a_changed_comment_of_json_arrives(translate):
    translate("a.json", '{\n// 30 days\n"a": "dog"\n}')
    assert "7 days" in translate("a.json", '{\n// 7 days\n"a": "dog"\n}').text


def test_a_workbook_with_only_a_header_takes_its_own_output(translate):
    translate("a.xlsx", workbook([("source", "target")]))
    assert translate("a.xlsx", workbook([("source", "target"), ["dog"]])).status == 0


def test_an_emptied_row_does_not_shift_the_record(translate):
    text = translate("a.csv", "source,target\ndog,\ncat,\nin 30 days,\n", out="a.csv").text
    text = translate("a.csv", text.replace("dog", ""), out="a.csv").text
    done = translate("a.csv", text.replace("in 30", "in 7"), out="a.csv")
    assert cells(done.path)[1:] == [["", ""], ["cat", "CAT"], ["in 7 days", "IN 7 DAYS"]]


@pytest.mark.parametrize("suffix", ["txt", "srt", "csv", "json", "xlf"])
def test_overwrite_keeps_a_person_s_text_where_it_has_no_other(translate, tmp_path, suffix):
    project = Project(suffix, translate, tmp_path)
    project.run({1: "one.", 2: "FAIL."})
    project.edit("ONE.", "Eins.")
    done = project.run({1: "FAIL one.", 2: "two."}, "--overwrite")
    assert project.holds("Eins.") and "Review" in done.log


@pytest.mark.parametrize("suffix", ["txt", "srt"])
def test_overwriting_its_own_output_needs_no_backup(translate, tmp_path, suffix):
    project = Project(suffix, translate, tmp_path)
    project.run({1: "one."})
    assert "no place" not in project.run({1: "one."}, "--overwrite").log
    assert not list(tmp_path.glob("*~"))


def test_a_person_s_formula_over_a_translation_of_the_sources_is_not_lost(translate, tmp_path):
    header = "source", "target"
    done = translate("a.xlsx", workbook([header, ("dog", "Hund")]))
    book = openpyxl.load_workbook(done.path)
    book.active["B2"] = '="Der "&"Hund"'
    book.save(done.path)
    translate("a.xlsx", workbook([header, ("dog", "Hund")]))
    translate("a.xlsx", workbook([header, ("dog", "Hund"), ["cat"]]))
    assert Project("xlsx", translate, tmp_path).holds("Der ")
