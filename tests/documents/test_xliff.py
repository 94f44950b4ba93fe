import re
from xml.etree import ElementTree

import pytest

STATE = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
SEGMENT = '<segment state="initial" subState="mt:needs-review">'


def old(units, file='target-language="de"'):
    return f"<xliff version='1.2'><file {file}><body>{units}</body></file></xliff>"


def new(content, languages='srcLang="en" trgLang="de"'):
    return f'<xliff version="2.0" {languages}><file id="f">{content}</file></xliff>'


def unit(source, rest=""):
    return f"<trans-unit><source>{source}</source>{rest}</trans-unit>"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "iso-8859-1"])
def test_only_targets_and_their_states_change(translate, encoding):
    text = f"""<?xml version='1.0' encoding='{encoding.removesuffix("-sig")}'?>
<!DOCTYPE xliff SYSTEM "xliff.dtd"><!-- é <source>no</source> -->
<x:xliff xmlns:x="urn:oasis:names:tc:xliff:document:1.2" version = '1.2'>
<x:file source-language="en"[| target-language="fr"]><x:body>
  <x:trans-unit id='a>b' approved=['yes'|"no"] >
    <x:source>caf&#233; &amp; <![CDATA[tea]]></x:source>[|
    <x:target {STATE}>CAFÉ &amp; TEA</x:target>]
    <x:alt-trans><x:source>a</x:source><x:target/></x:alt-trans>
  </x:trans-unit>
  <x:trans-unit><x:source>b</x:source><x:target a='1'[ /| {STATE}>B</x:target]></x:trans-unit>
  <x:trans-unit><x:source>c</x:source><x:target [state="new">c|{STATE}>C]</x:target></x:trans-unit>
  <x:group translate="no"><x:trans-unit><x:source>d</x:source></x:trans-unit></x:group>
</x:body></x:file></x:xliff>""".replace("\n", "\r\n")
    before, after = (re.sub(r"\[([^|\[\]]*)\|([^\]]*)\]", side, text) for side in (r"\1", r"\2"))
    done = translate("a.xlf", before.encode(encoding), out="fr.xlf")
    assert done.path.read_bytes() == after.encode(encoding)


def test_a_translation_is_kept_whatever_its_state(translate):
    text = old(unit("a", '<target state="new">x</target>') + unit("b", "<target>b</target>"))
    assert translate("a.xlf", text).text == text
    found = ElementTree.parse(translate("a.xlf", text, "--overwrite").path).iter("target")
    assert [each.text for each in found] == ["A", "B"]


@pytest.mark.parametrize("flags", [[], ["--no-protect"]])
@pytest.mark.parametrize(
    "source, target",
    [
        ("a <g id='1'>b <x id='2' /></g> c", "A <g id='1'>B <x id='2' /></g> C"),
        ("a <bpt>&lt;b></bpt>b<ept>&lt;/b></ept>", "A <bpt>&lt;b></bpt>B<ept>&lt;/b></ept>"),
        ("a <mrk mtype='protected'>b</mrk>", "A <mrk mtype='protected'>b</mrk>"),
        ("a &lt;c&gt; <x/> {:c} b", "A &lt;c&gt; <x/> {:c} B"),
        ("\n  a\n  b\nc\n", "\n  A B\nC\n"),
        ("{n, plural, =1 {a} other {<x/> b}}", "{n, plural, =1 {A} other {<x/> B}}"),
    ],
)
def test_inline_codes_come_back_as_they_were_written(translate, source, target, flags):
    done = translate("a.xlf", old(unit(source)), *flags)
    assert done.text == old(unit(source, f"<target {STATE}>{target}</target>"))


def test_version_2(translate):
    sources = [
        "a <pc id='1'>b</pc><ph id='2'/> <mrk translate='no'>c</mrk> <sm id='m' translate='no'/>d",
        "e<em startRef='m'/> f",
    ]
    targets = [sources[0].replace("a <", "A <", 1).replace(">b<", ">B<"), sources[1][:-1] + "F"]
    wrap = (
        '<group translate="no"><unit><segment><source>no</source></segment></unit>'
        '<unit translate="yes">{}<ignorable><source> </source></ignorable></unit></group>'
    ).format
    before = "".join(f"<segment><source>{x}</source></segment>" for x in sources)
    after = "".join(
        f"{SEGMENT}<source>{x}</source><target>{y}</target></segment>"
        for x, y in zip(sources, targets, strict=True)
    )
    text = new(wrap(before), 'srcLang="en"')
    assert "--target-language" in translate("a.xlf", text).log
    assert translate("a.xlf", text, "--target-language", "de").text == new(wrap(after))


def test_a_target_in_segments_gets_those_that_it_lacks(translate, model):
    def segmented(*texts):
        return " ".join(f'<mrk mtype="seg" mid="{i}">{x}</mrk>' for i, x in enumerate(texts))

    source = f"<seg-source>{segmented('a.', 'b.')}</seg-source>"
    text = old(unit("a. b.", f"{source}<target>{segmented('x.', '')}</target>") + unit("", source))
    filled = (f"{source}<target {STATE}>{segmented(x, 'B.')}</target>" for x in ("x.", "A."))
    assert translate("a.xlf", text).text == old(
        unit("a. b.", next(filled)) + unit("", next(filled))
    )
    assert sorted(model.seen) == ["a.", "b."]


def test_outputs_that_would_break_the_file(translate, model):
    model.answers = {"a {:c} b": "A B", "c": "\x01", "d": "日 & 本"}
    units = [unit("a <x/> b"), "\n", unit("c"), "\n", unit("d")]
    done = translate("a.xlf", '<?xml version="1.0" encoding="ASCII"?>' + old("".join(units)))
    assert done.failed == [1, 2] and done.text.isascii()
    assert [each.text for each in ElementTree.parse(done.path).iter("target")] == ["日 & 本"]


def test_of_several_target_languages_one_is_translated(translate):
    files = "".join(f'<file target-language="{x}">{unit(x)}</file>' for x in ("de", "fr"))
    text = f'<xliff version="1.2">{files}</xliff>'
    assert translate("a.xlf", text).status == 2
    done = translate("a.xlf", text, "--target-language", "fr")
    assert [each.text for each in ElementTree.parse(done.path).iter("target")] == ["FR"]
    done.path.write_text(done.text.replace(">FR<", ">Oui<"))
    done = translate("a.xlf", text + "\n", "--target-language", "de")
    assert [each.text for each in ElementTree.parse(done.path).iter("target")] == ["DE", "Oui"]


def test_a_segment_without_a_state_is_still_to_do(translate):
    text = new("<unit><segment><source>a</source><target>a</target></segment></unit>")
    assert ElementTree.parse(translate("a.xlf", text).path).findtext(".//target") == "A"


@pytest.mark.parametrize(
    "unit, source",
    [
        ('translate="no"', "a <mrk translate='yes'>{}</mrk> c"),
        ('translate="no"', "a <sm id='m' translate='yes'/>{}<em startRef='m'/> c"),
        ("", "<mrk translate='no'>a <mrk translate='yes'>{}</mrk> c</mrk>"),
    ],
)
def test_a_part_to_translate_inside_one_that_is_not(translate, unit, source):
    text = new(f"<unit {unit}><segment><source>{source.format('b')}</source></segment></unit>")
    assert f"<target>{source.format('B')}</target>" in translate("a.xlf", text).text


def test_a_target_past_its_limit_is_listed(translate, model):
    model.answers = {"a": "Größe"}
    limits = ['maxwidth="4" size-unit="char"', 'maxwidth="5" size-unit="char"', 'maxbytes="6"']
    groups = (f"<group {each}>{unit('a')}</group>" for each in [*limits, 'maxwidth="4"'])
    assert translate("a.xlf", old("\n".join(groups))).failed == [1, 3]
