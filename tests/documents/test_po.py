import gettext
import shutil
import subprocess

import polib
import pytest

RUSSIAN = "nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 ? 1 : 2;"
TEMPLATE = r"""# A title
#, fuzzy
msgid ""
msgstr ""
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#, c-format
msgid "One file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#, c-format
msgid "%d café"
msgid_plural "%d cafés"
msgstr[0] ""
msgstr[1] ""
"""


def catalogue(body, charset="UTF-8", rule="nplurals=2; plural=n != 1;"):
    header = f'"Content-Type: text/plain; charset={charset}\\n"\n"Plural-Forms: {rule}\\n"'
    return f'msgid ""\nmsgstr ""\n{header}\n\nmsgid "Yes"\nmsgstr "Ja"\n\n{body}'


def compiled(path):
    """By gettext's own compiler, which checks the fuzzy entries too."""
    if not shutil.which("msgfmt"):
        pytest.skip("msgfmt is not installed")
    target = path.with_suffix(".mo")
    subprocess.run(["msgfmt", "--check", "--use-fuzzy", "-o", target, path], check=True)
    with target.open("rb") as file:
        return gettext.GNUTranslations(file)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_flags_and_empty_msgstrs_change(translate, newline):
    body = (
        '#comment\n#: a.c:1\n{0}#| msgid "old"\nmsgctxt "menu"\nmsgid   "Op"\n"en"\nmsgstr "{1}"\n'
        '#,{2}c-format\nmsgid "%d%% of \\"a\\"\\n"\nmsgstr "{3}"\n\n\n'
        '#, fuzzy\nmsgid "Close"\nmsgstr "Zu"\n\n#~ msgid "Gone"\n#~ msgstr ""'
    )
    before = body.format("", "", "", "")
    after = body.format("#, fuzzy\n", "OPEN", " fuzzy,", '%d%% OF \\"A\\"\\n')
    done = translate("a.po", catalogue(before).replace("\n", newline))
    assert done.text == catalogue(after).replace("\n", newline)
    assert done.status == 0 and "2 translated, 2 kept" in done.log


@pytest.mark.parametrize(
    "out, flags, language, files, cafes",
    [
        ("de.po", [], "de", ["ONE FILE", "%d FILES"], ["%d CAFÉ", "%d CAFÉS"]),
        ("ru.po", [], "ru", ["%d FILES"] * 3, ["%d CAFÉ", "%d CAFÉS", "%d CAFÉS"]),
        ("app.po", ["--target-language", "jpn_Jpan"], "ja", ["%d FILES"], ["%d CAFÉS"]),
    ],
)
def test_a_template_gets_a_language_a_charset_and_its_plural_forms(
    translate, out, flags, language, files, cafes
):
    done = translate("app.pot", TEMPLATE, *flags, out=out)
    read = polib.pofile(done.path)
    assert [list(entry.msgstr_plural.values()) for entry in read] == [files, cafes]
    assert read.metadata["Language"] == language and not read.metadata_is_fuzzy
    assert all(entry.fuzzy for entry in read) and read.encoding == "UTF-8"
    assert compiled(done.path).ngettext("One file", "%d files", 21) == "%d FILES"


def test_a_template_of_no_known_language_or_without_a_header_compiles(translate):
    done = translate("app.pot", TEMPLATE[TEMPLATE.index("#, c-format") :], out="app.po")
    assert "gets that of English" in done.log
    assert compiled(done.path).ngettext("%d café", "%d cafés", 1) == "%d CAFÉ"


def test_missing_forms_are_added_and_overwrite_replaces_all(translate):
    text = catalogue('msgid "a"\nmsgid_plural "b"\nmsgstr[0] "x"\nmsgstr[1] ""', rule=RUSSIAN)
    yes, plural = polib.pofile(translate("a.po", text).path)
    assert (yes.msgstr, yes.fuzzy, plural.msgstr_plural) == ("Ja", False, {0: "x", 1: "B", 2: "B"})
    yes, plural = polib.pofile(translate("a.po", text, "--overwrite").path)
    assert (yes.msgstr, yes.fuzzy, plural.msgstr_plural) == ("YES", True, {0: "A", 1: "B", 2: "B"})


@pytest.mark.parametrize(
    "flag, msgid, msgstr",
    [
        ("c-format", "\n  got % d of %<PRIu64>\tin %m\n", "\n  GOT % d OF %<PRIu64>\tIN %m\n"),
        ("python-format", "%(name)r is %(n) d", "%(name)r IS %(n) d"),
        ("python-brace-format", "a {b!r} c", "A {b!r} C"),
        ("java-format", "it''s {0}", "IT''S {0}"),
        ("no-wrap", "a long line " * 20 + "\\", "A LONG LINE " * 20 + "\\"),
    ],
)
def test_directives_and_white_space_survive(translate, flag, msgid, msgstr):
    done = translate("a.po", catalogue(str(polib.POEntry(msgid=msgid, flags=[flag]))))
    assert polib.pofile(done.path)[1].msgstr == msgstr
    assert max(map(len, done.text.splitlines())) < 80
    compiled(done.path)


def test_an_access_key_is_hidden_from_the_model(translate, model):
    model.answers = {"Save as": "Speichern unter", "Open": "Öffnen"}
    msgids = ["Sav&e as", "_Open", "R&D &amp; my_id"]
    done = translate("a.po", catalogue("".join(f'msgid "{x}"\nmsgstr ""\n' for x in msgids)))
    found = [entry.msgstr for entry in polib.pofile(done.path)[1:]]
    assert found == ["Sp&eichern unter", "_Öffnen", "R&D &amp; MY_ID"]


def test_an_entry_that_fails_stays_as_it_was(translate, model):
    model.answers = {"%d percent": "%d %", "door": "Tür", "house": "дом"}
    entries = [f'#, c-format\nmsgid "{x}"\nmsgstr ""\n' for x in model.answers]
    text = catalogue("".join(entries), "CP1251")
    done = translate("a.po", text)
    filled = '#, fuzzy, c-format\nmsgid "house"\nmsgstr "дом"\n'
    assert done.path.read_bytes() == text.replace(entries[2], filled).encode("cp1251")
    assert (done.status, done.failed) == (2, [10, 13])
    assert "'%' more or less" in done.log and "'ü', which cp1251 cannot hold" in done.log


def test_a_new_catalogue_in_ascii_becomes_utf8(translate, model):
    model.answers = {"Yes": "Sí"}
    done = translate("a.po", catalogue("", "ASCII").replace('"Ja"', '""'))
    assert compiled(done.path).gettext("Yes") == "Sí"


def test_a_setting_is_left_for_a_person(translate):
    body = (
        'msgctxt "Serif font: on or off"\nmsgid "on"\nmsgstr ""\n\nmsgid "on"\nmsgstr ""\n\n'
        '#. Do not translate!\nmsgid "words"\nmsgstr ""\n\n'
        '#. Do not translate the name.\nmsgid "About Ada"\nmsgstr ""\n'
    )
    done = translate("a.po", catalogue(body))
    assert [entry.msgstr for entry in polib.pofile(done.path)[1:]] == ["", "ON", "", "ABOUT ADA"]
    assert done.status == 0 and done.log.count("is left for a person") == 2
