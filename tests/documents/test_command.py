"""Plain text and subtitles, and what is the same for every format."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli import main
from keras_seq2seq.documents import original

ROOT = Path(__file__).parents[2]


def cues(*texts, newline="\n"):
    timing = "00:00:01,000 --> 00:00:02,5  X1:40"
    text = "\n\n".join(f"{7 * n}\n{timing}\n{each}" for n, each in enumerate(texts))
    return text.replace("\n", newline)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_keeps_its_encoding_white_space_and_line_ends(translate, encoding):
    text = "  café \r\n\n\t\nb   c\n---\nd"
    done = translate("a.txt", text.encode(encoding), "--encoding", encoding)
    assert done.path.read_bytes() == text.upper().encode(encoding)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_subtitles(translate, model, newline):
    model.answers = {"we never thought so": "wir hätten das nie gedacht", "1984": "84"}
    before = ["{\\an8}<i>we never\nthought so</i>", "- why\n- so", "1984", "", "no.\nok\n\nyes"]
    after = ["{\\an8}<i>wir hätten das\nnie gedacht</i>", "- WHY\n- SO", "84", "", "NO.\nOK\n\nYES"]
    done = translate("a.srt", cues(*before, newline=newline))
    assert done.text == cues(*after, newline=newline)
    assert sorted(model.seen) == ["1984", "no.", "ok", "so", "we never thought so", "why", "yes"]


def test_webvtt(translate, model):
    model.answers = {"rock and roll": "Rock & Roll"}
    text = (
        "WEBVTT - films\nKind: captions\n\nSTYLE\n::cue {{ color: red }}\n\nintro\n"
        "00:01.000 --> 00:02.000 line:0\n<v Anna>{}\n\nNOTE stays\nas it is\n\n"
        "00:03.000 --> 00:04.000\n<c.yellow>{}</c>\n\nNOTE the end\n"
    )
    done = translate("a.vtt", text.format("yes", "rock and roll"))
    assert done.text == text.format("YES", "Rock &amp; Roll")


def test_a_sentence_over_several_cues_is_translated_whole(translate, model):
    def timed(*texts, pause=0):
        times = (
            f"0:00:{n * (2 + pause):02},100 --> 0:00:{n * (2 + pause) + 2:02},000" for n in range(9)
        )
        return "\n\n".join(f"{time}\n{text}" for time, text in zip(times, texts, strict=False))

    model.answers = {"I told him that we would go.": "Ich sagte ihm, dass wir gehen."}
    texts = "I told him", "that we\nwould go.", "la la", "la la", "- and\n- so."
    done = translate("a.srt", timed(*texts))
    assert done.text == timed("Ich sagte ihm,", "dass wir\ngehen.", *map(str.upper, texts[2:]))
    assert "I TOLD HIM" in translate("a.srt", timed(*texts, pause=3), again=False).text


def test_markdown_goes_through_po_and_back(model, tmp_path, monkeypatch):
    """With the commands of the manual."""
    monkeypatch.chdir(tmp_path)
    text = "# {}\n\n{} `make` [{}](a.md).\n\n- {}\n\n```\ncode\n```\n"
    words = "Setting up", "Run", "as shown", "An item"
    Path("guide.md").write_text(text.format(*words))
    page = (ROOT / "docs" / "translating.md").read_text(encoding="utf-8")
    for line in page[page.index("md2po --") :].partition("\n```")[0].splitlines():
        program, *arguments = line.split()
        if program == "keras-seq2seq":
            assert main(arguments) == 0
        else:
            subprocess.run([Path(sys.executable).with_name(program), *arguments], check=True)
    assert Path("guide.de.md").read_text() == text.format(*map(str.upper, words))


def test_a_sentence_that_was_wrapped_is_translated_whole(translate, model):
    text = "this line is long enough to have been broken in\nthe middle\napples\npears"
    done = translate("en.json", json.dumps({"a": text}))
    assert sorted(model.seen) == ["apples", "pears", text[:58].replace("\n", " ")]
    assert json.loads(done.text)["a"].split() == text.upper().split()
    assert done.text.count("\\n") == 3


def test_a_repeated_text_is_searched_once_and_a_wordless_one_never(translate, model):
    assert translate("a.txt", "a\n a\n{b} %s\na\n").text == "A\n A\n{b} %s\nA\n"
    assert model.seen == ["a"]


def test_every_failure_is_listed_and_the_rest_go_on(translate, model):
    model.answers = {"a": " ", "b {c}": "B", "d": "D }", "e": "E\nE"}
    lines = ["FAIL"] * 12 + ["RAMBLE on", "a", "b {c}", "d"]
    done = translate("a.txt", "\n".join([*lines, "e"]))
    assert done.text == "\n".join([*lines, "E E"])
    assert (done.status, done.failed) == (2, list(range(1, 17)))


def test_in_place(translate):
    done = translate("a.csv", "a,\n", out="a.csv")
    done.path.chmod(0o640)
    assert translate("a.csv", "b,\n", out="a.csv").text == "b,B\n"
    assert done.path.stat().st_mode & 0o777 == 0o640
    assert translate("a.txt", "a", out="a.txt").status == 2
    assert translate("a.txt", "a", "--overwrite", out="a.txt").text == "A"


def test_an_interruption_leaves_the_old_output(translate, model, tmp_path):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    (tmp_path / "out.txt").write_text("old")
    model.results = interrupt
    done = translate("a.txt", "a", "--overwrite")
    assert (done.status, done.text, len(list(tmp_path.iterdir()))) == (130, "old", 2)


@pytest.mark.parametrize(
    "name, content, flags, out, cause",
    [
        ("a.tmx", "<tmx />", [], None, "tmx files are not translated"),
        ("a.jsonl", "{}", [], None, "jsonl files are not translated"),
        ("a.yaml", "a: b", [], None, "yaml2po from the Translate Toolkit"),
        ("a.xcstrings", "{}", ["--format", "json"], None, "xcodebuild -exportLocalizations"),
        ("a.docx", "PK\x03\x04", [], None, ".docx files are not translated"),
        ("a.json", "{}\n{}", [], None, "line 2: invalid JSON"),
        ("a.json", "[]", [], None, "not one JSON object"),
        ("a.json", '{"a":' * 300 + "1" + "}" * 300, [], None, "nesting"),
        ("a.xlf", "<xliff>\n<a></xliff>", [], None, "line 2: the XML is not valid"),
        ("a.xlf", '<!DOCTYPE a [<!ENTITY b "c">]><xliff/>', [], None, "entity"),
        ("a.srt", "a", [], None, "no timing"),
        ("a.txt", b"\xe9", [], None, "--encoding"),
        ("a.txt", b"\x87\x90", ["--encoding", "cp932"], None, "the same bytes"),
        ("a.txt", "a" * 5001, [], None, "larger than the limit"),
        ("a.csv", "a", [], "b.xlsx", "Rename --out"),
        ("a.po", "", [], "a.mo", "Rename --out"),
        ("a.po", "", ["--target", "de"], None, "--target-language"),
        ("a.po", "", ["--target-language", "what?"], None, "no language code"),
        ("a.txt", "a", ["--n-best", 2], None, "--n-best"),
    ],
)
def test_refusals(translate, monkeypatch, name, content, flags, out, cause):
    monkeypatch.setattr(original, "MAX_BYTES", 5000)
    done = translate(name, content, *flags, out=out)
    assert done.status == 2 and cause in done.log and not done.path.exists()


@pytest.mark.parametrize(
    "out, cause", [("-", "a stream"), ("de/", "a folder"), ("terms.tsv", "an input")]
)
def test_the_output_is_a_file_of_its_own(model, tmp_path, monkeypatch, capsys, out, cause):
    monkeypatch.chdir(tmp_path)
    files = {"a.tsv": "a\t\n", "terms.tsv": "b\tc\n"}
    for name, text in files.items():
        Path(name).write_text(text)
    assert main(["translate", "model", "a.tsv", "--glossary", "terms.tsv", "--out", out]) == 2
    assert cause in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_a_model_of_several_languages_is_told_that_of_the_file(translate, model):
    tokenizer = ks.Tokenizer.train([(">>de<< a", "b"), (">>fr<< a", "c")], source_tokens="word")
    model.manifest = dataclasses.replace(model.manifest, newer_options=()).with_tokenizer(tokenizer)
    text = 'msgid ""\nmsgstr "Language: fr_CA\\n"\nmsgid "a"\nmsgstr ""\n'
    for flags, out, expected in [([], "c.po", "fr"), (["--target-language", "de"], "b.po", "de")]:
        done = translate("a.po", text, *flags, out=out)
        assert model.options["a"]["target_language"] == expected
        assert ("is for fr_CA" in done.log) == bool(flags)
    assert translate("a.txt", "a", out="b.de.txt").status == 0
    assert model.options["a"]["target_language"] == "de"


def test_a_real_model_with_a_glossary_and_without_tensorflow(tmp_path):
    sample = ROOT / "tests/samples/format-1/model.onnx"
    (tmp_path / "terms.tsv").write_text("May\t1999\n")
    (tmp_path / "a.csv").write_text("3 May 2001 {x},\n")
    arguments = ["translate", str(sample), "a.csv", "--out", "b.csv", "--glossary", "terms.tsv"]
    arguments += ["--max-length", "60"]
    script = (
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); sys.modules['tensorflow'] = None\n"
        f"from keras_seq2seq.cli import main; sys.exit(main({arguments!r}))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    options = dict(protect=True, glossary={"May": "1999"}, max_length=60)
    (expected,) = ks.OnnxGenerator(sample).generate(["3 May 2001 {x}"], **options)
    assert "{x}" in expected and "1999" in expected
    assert (tmp_path / "b.csv").read_text() == f"3 May 2001 {{x}},{expected}\n"
