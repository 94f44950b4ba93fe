import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import keras_seq2seq as ks


def test_only_the_messages_change(translate):
    text = (
        '\ufeff{{"n":1.50e3 , "a\\/b" : {{\r\n\t"c": "{}", "d": [true, "{}", ""]}},"e":null}}\r\n'
    )
    done = translate("en.json", text.format('say \\"é\\"\\n', "b"))
    assert done.text == text.format('SAY \\"É\\"\\n', "B")


def test_a_file_of_escapes_gets_escapes(translate):
    assert translate("en.json", '{"a": "caf\\u00e9"}').text == '{"a": "CAF\\u00c9"}'


@pytest.mark.parametrize(
    "message, expected",
    [
        (
            "a {{n}} $t(b.c) <1>d</1> @:e.f $g$ :hh --i",
            "A {{n}} $t(b.c) <1>D</1> @:e.f $g$ :hh --i",
        ),
        (
            "a {n, plural, offset:1 =0 {} one {b # {c}} other {{g, select, x {d} other {e}}}} f",
            "A {n, plural, offset:1 =0 {} one {B # {c}} other {{g, select, x {D} other {E}}}} F",
        ),
        ("a %#@bb@ %1$#@c@ $(d) [[e]] [f] (g)", "A %#@bb@ %1$#@c@ $(d) [[e]] [f] (G)"),
        ("a [b](c.md) ^[%d e](inflect: true)", "A [B](c.md) ^[%d E](inflect: true)"),
        ("l'{name}", "L'{name}"),
    ],
)
def test_placeholders_and_the_frame_of_a_message_stay(translate, message, expected):
    assert json.loads(translate("en.json", json.dumps({"a": message})).text) == {"a": expected}


def test_each_case_is_translated_by_itself(translate, model):
    model.answers = {"the {x}": "l'{x}"}
    done = translate("en.json", '{"a": "{n, plural, one {the {x}} other {got # things}}"}')
    assert sorted(model.seen) == ["got {:c} things", "the {x}"]
    assert "one {l’{x}}" in done.text


def test_notes_are_not_translated(translate):
    arb = {"@@locale": "en", "a": "b", "@a": {"description": "c"}}
    done = translate("app_en.arb", json.dumps(arb), out="app_pt_BR.arb")
    assert json.loads(done.text) == arb | {"@@locale": "pt_BR", "a": "B"}
    done = translate("en.json", '{"a": {"message": "b", "description": "c"}}')
    assert json.loads(done.text) == {"a": {"message": "B", "description": "c"}}


def test_a_title_beside_a_message_is_a_message_too(translate, tmp_path):
    done = translate("en.json", '{"error": {"title": "a", "message": "b"}}', out="de.json")
    assert json.loads(done.text) == {"error": {"title": "A", "message": "B"}}
    assert list(ks.read_pairs(tmp_path / "en.json", done.path)) == [("a", "A"), ("b", "B")]


def test_a_note_that_only_the_output_has_is_kept(translate, tmp_path):
    (tmp_path / "de.json").write_text('{"a": {"message": "", "comment": "c"}}')
    done = translate("en.json", '{"a": {"message": "b"}}', out="de.json")
    assert json.loads(done.text) == {"a": {"message": "B", "comment": "c"}}


def test_i18next_gets_the_plural_forms_of_the_language(translate):
    done = translate("en.json", '{\n "a_one": "b",\n "a_other": "c"\n}', out="pl.json")
    assert done.text == '{\n "a_one": "B",\n "a_few": "C",\n "a_many": "C",\n "a_other": "C"\n}'


def test_the_translations_in_the_output_are_kept(translate, tmp_path):
    source = json.dumps({"a": "a", "b": {"c": "c", "d": "d"}, "e": ["e"], "f": "f", "ok": "ok"})
    theirs = {"old": {"x": "ü"}, "b": {"d": "Dee", "z": "Z"}, "e": ["1", "2"], "f": "", "ok": "ok"}
    (tmp_path / "de.json").write_text(json.dumps(theirs, indent=1))
    done = translate("en.json", source, out="de.json")
    assert json.loads(done.text) == theirs | {"a": "A", "b": theirs["b"] | {"c": "C"}, "f": "F"}
    assert "has 1 with the source's text" in done.log
    done = translate("en.json", source, "--overwrite", out="de.json")
    assert json.loads(done.text)["b"] == {"c": "C", "d": "D", "z": "Z"} and '"old"' in done.text


def test_a_message_that_fails_is_left_out(translate):
    done = translate("en.json", '{\n // why\n "a": "FAIL",\n "b": ["FAIL"],\n "c": "FAIL"\n}')
    assert done.text == '{\n // why\n\n "b": ["FAIL"]\n}'
    done = translate("en.json", '{"a": {"message": "FAIL"}, "b": {"message": "b"}}', again=False)
    assert json.loads(done.text) == {"b": {"message": "B"}}


def test_comments_stay(translate):
    text = '/* a */ {{ // "b"\n "c": {{"message": "{} // /*"}} /* e, */ }} // f'
    assert translate("en.json", text.format("d")).text == text.format("D")


def test_natural_keys_are_the_sources(translate):
    text = {"Open the door": "", "Save": "", "{{count}} cats_other": "", "Shut it": "Zu"}
    filled = text | {"Open the door": "OPEN THE DOOR", "Save": "SAVE"}
    filled["{{count}} cats_other"] = "{{count}} CATS"
    assert json.loads(translate("de.json", json.dumps(text), out="de.json").text) == filled
    assert json.loads(translate("en.json", json.dumps(text)).text) == filled | {"Shut it": "ZU"}
    names = '{"title": "", "open_door": ""}'
    assert translate("en.json", names, again=False).text == names
    assert translate("en.json", '{"a": "b"}', out="en.json").status == 2


def test_an_array_that_has_grown(translate, tmp_path):
    (tmp_path / "de.json").write_text('{"steps": ["Eins"]}')
    done = translate("en.json", '{"steps": ["a", "b", "c"]}', out="de.json")
    assert json.loads(done.text) == {"steps": ["Eins", "B", "C"]}


def test_a_form_for_1_that_serves_21_too_keeps_the_count(translate):
    text = '{"a_one": "one cat", "a_other": "{{count}} cats"}'
    assert json.loads(translate("en.json", text, out="ru.json").text)["a_one"] == "{{count}} CATS"
    assert json.loads(translate("en.json", text, out="pl.json").text)["a_one"] == "ONE CAT"


def shouted(value):
    if isinstance(value, dict):
        return {key: shouted(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(shouted, value))
    return value.upper() if isinstance(value, str) else value


TEXTS = st.text('aé ",[]\n\t😀', max_size=8)
KEYS = TEXTS.map(lambda text: text.replace(" ", "_"))  # sentences would be the sources
VALUES = st.recursive(
    TEXTS | st.integers() | st.none(),
    lambda x: st.lists(x) | st.dictionaries(KEYS, x),
    max_leaves=8,
)


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(KEYS, VALUES), st.sampled_from([None, 2, "\t"]))
def test_any_catalogue_is_laid_out_as_before(translate, messages, indent):
    before, after = (
        json.dumps(x, indent=indent, ensure_ascii=False) for x in (messages, shouted(messages))
    )
    assert translate("en.json", before, again=False).text == after
