"""The text of one message: what the model sees of it, and what becomes of its output."""

import json
import re
import shutil
import subprocess
from itertools import product

import polib
import pytest
from icu4py.messageformat import MessageFormat

from keras_seq2seq.documents.document import Untranslatable
from keras_seq2seq.documents.formats.po_strings import Msgid
from keras_seq2seq.documents.segments import Segment, segments
from keras_seq2seq.text.spans import span_kinds


def seen(message, spoken=False):
    return [part.source for part in segments(message, spoken) if isinstance(part, Segment)]


def shouted(source):
    kinds = zip(source, span_kinds(source), strict=True)
    return "".join(own if kind else own.upper() for own, kind in kinds)


def translated(message, *outputs, spoken=False):
    """With those outputs for its segments, or else in capitals."""
    answers = iter(outputs or map(shouted, seen(message, spoken)))
    parts = segments(message, spoken)
    return "".join(x if isinstance(x, str) else x.translation(next(answers)) for x in parts)


@pytest.mark.parametrize(
    "message, expected",
    [
        ("a [size=20]b[/size] [wave]c[/wave]", "A [size=20]B[/size] [wave]C[/wave]"),
        ("[shake rate=2 level=5]a\nb[/shake]", "[shake rate=2 level=5]A\nB[/shake]"),
        ("a [img]icon.png[/img] b[br]c", "A [img]icon.png[/img] B[br]C"),
        ("to [city], [player.name!t] or [Name]", "TO [city], [player.name!t] OR [Name]"),
        ("[New]", "[NEW]"),
        ("a [no subject]", "A [NO SUBJECT]"),
        ("a |product| (|long name|_).", "A |product| (|long name|_)."),
        ("no car.|one car.|{n} cars", "NO CAR.|ONE CAR.|{n} CARS"),
        ("no car | one car | cars", "NO CAR | ONE CAR | CARS"),
        ("see :py:func:`open` or `it <a.html>`_", "SEE :py:func:`open` OR `it <a.html>`_"),
        ("write it as dd.mm.yyyy", "WRITE IT AS dd.mm.yyyy"),
        ("%-d of %-m, by %<name>s", "%-d OF %-m, BY %<name>s"),
    ],
)
def test_what_a_program_reads_stays(message, expected):
    assert translated(message) == expected


@pytest.mark.parametrize(
    "pattern",
    ["dd/MM/yyyy", "MMMM d, yyyy", "h:mm a", "yyyyMMdd", "M/d/y", "EEE, MMM d 'at' HH:mm"]
    + ["MMMM Do [at] h:mm", "F j, Y", "Y-m-d", r"M jS \a\t g:i a"],
)
def test_a_date_pattern_is_copied(pattern):
    assert not seen(pattern)


@pytest.mark.parametrize("text", ["Date of birth", "add", "Mmm", "5 mm", "I am", "Hmm, yummy"])
def test_a_word_is_no_date_pattern(text):
    assert seen(text) == [text]


@pytest.mark.parametrize(
    "message, sources",
    [
        ("<p>Tea is <b>free</b> today.</p>", ["Tea is <b>free</b> today."]),
        ("<div>Hours<p class='a'>At noon</p> <li>Bye</div>", ["Hours", "At noon", "Bye"]),
        ("Hello.<br>Come<br/>in", ["Hello.", "Come<br/>in"]),
        ("Write `<p>` here", ["Write `<p>` here"]),
        ("Use the |product| tool.", ["Use the {:c} tool."]),
        ("Q&amp;A &amp; <a href='?a&amp;b'>more</a>", ["Q&A & <a href='?a&amp;b'>more</a>"]),
        ("Write &amp;lt; here", ["Write &amp;lt; here"]),
    ],
)
def test_the_model_sees_whole_sentences(message, sources):
    assert seen(message) == sources
    assert translated(message, *sources) == message


def test_an_output_need_not_repeat_the_entity_of_an_apostrophe_or_an_ampersand():
    assert translated("We couldn&#8217;t sa\u00adve", "Wir konnten nicht") == "Wir konnten nicht"
    assert translated("You don&apos;t &amp; won&shy;t", "Nie und nimmer") == "Nie und nimmer"


@pytest.mark.parametrize(
    "source, output, expected",
    [
        ("Enter your name", "Geben Sie ihn ein.", "Geben Sie ihn ein"),
        ("Enter <b>it</b>", "Gib <b>es ein.</b>", "Gib <b>es ein</b>"),
        ("Enter your name", "名前を入力。", "名前を入力"),
        ("Pick plan B", "Nimm Plan B.", "Nimm Plan B"),
        ("Fine :)", "Gut :).", "Gut :)"),
        ("Your name:", "Ihr Name.", "Ihr Name:"),
        ("Loading…", "Lädt", "Lädt…"),
        ("Cats and so on", "Katzen usw.", "Katzen usw."),
        ("Order number:", "Bestell-Nr.", "Bestell-Nr.:"),
        ("Are you sure", "Sicher?", "Sicher?"),
        ("Wait", "Warte...", "Warte..."),
        ('Say "no."', "Sag „nein“.", "Sag „nein“."),
        ("Say &quot;no.&quot;", "Sag &quot;nein&quot;.", "Sag &quot;nein&quot;."),
        ("ฉันหิว", "I am hungry.", "I am hungry."),
    ],
)
def test_an_output_ends_like_its_source(source, output, expected):
    assert translated(source, output) == expected


def test_tags_keep_a_word_between_them():
    source = "Tea is <a href='b'>free</a> today."
    assert translated(source, "Tee ist frei <a href='b'></a>.") == "Tee ist <a href='b'>frei</a>."
    assert translated(source, "<a href='b'> </a> Frei!") == "<a href='b'>Frei</a>!"
    assert translated("An <i></i> icon", "Ein <i></i> Bild") == "Ein <i></i> Bild"
    with pytest.raises(Untranslatable, match="nothing between"):
        translated(source, "Tee ist frei, <a href='b'></a>.")


@pytest.mark.parametrize(
    "cue, sources",
    [
        ("I spoke with Mr.\nBrown today.", ["I spoke with Mr. Brown today."]),
        ("So do I.\nCome on.", ["So do I.", "Come on."]),
        ("At 11:00.\nCome on.", ["At 11:00.", "Come on."]),
        ("I think...\nwe should.", ["I think... we should."]),
        ("♪ The sun is up ♪\n♫The day is new♫", ["The sun is up", "The day is new"]),
        ("<i>♪ The sun\nis up ♪</i>", ["The sun is up"]),
        ("[laughs] Yes", ["[laughs] Yes"]),
        ("<v Anna>Where\n<v.loud Dr. Bob>Here", ["<v Anna>Where", "<v.loud Dr. Bob>Here"]),
        ("&gt;&gt; Hello\n>> Bye", ["Hello", "Bye"]),
        ("A <00:00:01.000>dog &amp; <c.red>cat</c>", ["A {:c}dog & <c.red>cat</c>"]),
    ],
)
def test_cues(cue, sources):
    assert seen(cue, spoken=True) == sources
    back = translated(cue, *sources, spoken=True)
    assert back.split() == cue.split() and back.count("\n") == cue.count("\n")


def formatted(message):
    """By ICU itself, with every kind of apostrophe as a plain one."""
    text = MessageFormat(message, "fr").format({"n": 2, "name": "Anna"})
    return re.sub("[‘’]", "'", text)


ICU_OUTPUTS = [
    ("the {name}", "l'{name} d'ici", "l'Anna d'ici"),
    ("remove {name} now", "ôte '{name}' vite", "ôte 'Anna' vite"),
    ("the <b>app</b> of {name}", "l'<b>app</b> d'{name}", "l'<b>app</b> d'Anna"),
    ("a <b>bit</b> more", "un <b>po'</b> più", "un <b>po'</b> più"),
    ("a bit", "un po'", "un po'"),
    ("the '{name}' field", "l'{:c} d'ici", "l'{name} d'ici"),
    ("the '{' of {name}", "{:c}'s {name}", "{'s Anna"),
    ("it''s {name}", "c'est l'{name}", "c'est l'Anna"),
    ("the ''{name}'' file", "l'objet {:c}", "l'objet 'Anna'"),
]
ICU_FRAMES = ["%s", "<i>%s</i>", "{n, plural, other {%s}}", "%s{n, plural, other {}}"]


@pytest.mark.parametrize("frame, case", list(product(ICU_FRAMES, ICU_OUTPUTS)))
def test_icu_shows_what_the_model_wrote(frame, case):
    source, output, shown = case
    if frame.startswith("<") and "<" in source:  # the model sees those tags too
        output = frame % output
    message = translated(frame % source, output)
    assert formatted(message) == formatted(frame % "@").replace("@", shown)
    assert not re.search("(?<!')'[<>]", message)  # there FormatJS starts to quote as well


def test_the_count_of_a_plural():
    message = "{n, plural, other {# of '#'}}"
    assert formatted(translated(message, "l'{:c} de {:c}")) == "l'2 de #"
    with pytest.raises(Untranslatable, match="'#'"):
        translated(message, "{:c} #1 {:c}")


@pytest.mark.parametrize(
    "source, output",
    [("a bit", "un po'"), ("{name} is it", "c'est {name}"), ("<a b='{c}'>a</a> b", None)],
)
def test_a_harmless_apostrophe_stays_straight(source, output):
    assert translated(source, output or source) == (output or source)


@pytest.mark.parametrize(
    "label, source, output, expected",
    [
        ("E_xit", "Exit", "Beenden", "_Beenden"),
        ("Print Pre_view…", "Print Preview…", "Druckvorschau…", "Druck_vorschau…"),
        ("Output t_ray:", "Output tray:", "Papierfach:", "Papie_rfach:"),
        ("Paper _source", "Paper source", "Papierquelle", "_Papierquelle"),
        ("<b>_OK</b>", "OK", "Ok", "<b>_Ok</b>"),
        ("E&xit", "Exit", "Exit", "E&xit"),
        ("&&Save {file}", "Save {file}", "{file} sichern", "{file} &&sichern"),
        ("~Open...", "Open...", "開く...", "開く(~O)..."),
    ],
)
def test_an_access_key_moves_into_the_translation(label, source, output, expected):
    assert seen(label) == [source] and translated(label, output) == expected


@pytest.mark.parametrize(
    "text",
    ["user_name", "Bad user_name", "Set x_offset", "Run pg_dump", "Page_Up", "MAX_SIZE", "_private"]
    + ["Use __all__", "Read _Hamlet_", "Open A_b.txt", "R&D", "Barnes&Noble", "Save & exit"],
)
def test_other_underscores_and_ampersands_are_text(text):
    assert seen(text) == [text]


DIRECTIVES = {
    "c": "%-5.2f %'d %I64d %zu",
    "objc": "%@ %ld",
    "python": "%(the name)s %(n) d",
    "python-brace": "{a:{width}} {{ }}",
    "ruby": "%<name>s %<n>5.2f %-9<left>s %{a} %9{b}",
    "sh": "$name ${other}",
    "sh-printf": "%b %-5s % d",
    "java": "{0,number,#.#} '{' '}'",
    "java-printf": "%1$tB %<te %2$,d %3$(d %n",
    "csharp": "{0,-5:N2}",
    "php": "%'*10s %05d",
    "perl": "%vd %s",
    "go": "%[2]d %+[1]v",
    "lisp": "~a ~5,'0d ~:p",
    "qt": "%1 %L2",
    "boost": "%1% %|2$5d|",
    "object-pascal": "%0:s %1:-8.2f",
    "gcc-internal": "%qs %q+D %< %>",
}


@pytest.mark.parametrize("language", DIRECTIVES)
def test_the_model_sees_no_part_of_a_directive(language):
    for directive in re.findall(r"%\(.*?\) ?\w|% d|\S+", DIRECTIVES[language]):
        msgid = Msgid(f"a {directive} b", [f"{language}-format"])
        assert msgid.msgstr(translated(msgid.source)) == f"A {directive} B"
        (source,) = seen(msgid.source)
        assert all(span_kinds(source)[2:-2]), source


def test_msgfmt_accepts_every_format(translate):
    if not shutil.which("msgfmt"):
        pytest.skip("msgfmt is not installed")
    catalogue = polib.POFile()
    catalogue.metadata = {"Content-Type": "text/plain; charset=UTF-8"}
    for language, directives in DIRECTIVES.items():
        catalogue.append(polib.POEntry(msgid=f"a {directives} b", flags=[f"{language}-format"]))
    done = translate("a.pot", str(catalogue), out="de.po")
    assert [x.msgstr for x in polib.pofile(done.path)] == [f"A {x} B" for x in DIRECTIVES.values()]
    command = ["msgfmt", "--check-format", "--use-fuzzy", "-o", "-", done.path]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def test_java_doubles_apostrophes_but_those_that_quote():
    msgid = Msgid("it''s '{' in ''{0}''", ["java-format"])
    expected = "IT''S '{' IN ''{0}''"
    assert msgid.msgstr(translated(msgid.source)) == expected


@pytest.mark.parametrize(
    "flag, text, output",
    [
        ("sh-format", "of $name", "$names"),
        ("qt-format", "%1 times", "%10 mal"),
        ("sh-printf-format", "%s percent", "%s %"),
        ("possible-c-format", "%d percent", "%d %"),
    ],
)
def test_an_output_that_changes_a_directive_fails(flag, text, output):
    with pytest.raises(Untranslatable, match="format string"):
        Msgid(text, [flag]).msgstr(output)


def test_a_percent_sign_is_text_where_the_format_allows_it():
    assert Msgid("%1 percent", ["qt-format"]).msgstr("%1 % der") == "%1 % der"
    assert Msgid("5% of it", ["no-c-format"]).source == "5% of it"


def test_through_the_command(translate, model):
    model.answers = {"Enter your name": "Gib ihn ein.", "a bit": "un po'"}
    messages = {"a": "Enter your name", "b": "MMMM d, yyyy", "c": "{n, plural, other {a bit}}"}
    done = translate("en.json", json.dumps(messages))
    expected = {"a": "Gib ihn ein", "c": "{n, plural, other {un po’}}"}
    assert json.loads(done.text) == messages | expected
