"""`compare`, `evaluate --worst`, and files of outputs in the place of a model."""

import gzip
import json
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import NormalDist

import lxml.html
import pytest
import sacrebleu

from keras_seq2seq.evaluation import systems
from tests.basics import ROOT
from tests.browsers import is_in_view, launched, scrolls_sideways

SAMPLE = ROOT / "tests/samples/format-1/model.onnx"
WORDS = ["ein", "Hund", "rennt", "über", "die", "Wiese", "und", "eine", "Katze", "sitzt"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")


def write_test_set(words=WORDS, space=" "):
    """Two references for each of 60 sources, and two systems that get some words wrong."""
    rng = random.Random(0)
    truths = [rng.choices(words, k=rng.randint(5, 12)) for _ in range(60)]
    write("test.en", [f"source {i} " + "word " * len(each) for i, each in enumerate(truths)])
    for name, wrong in {
        "ref1": 0,
        "ref2": 0.3,
        "a.txt": 0.3,
        "b.txt": 0.26,
        "good.txt": 0.05,
    }.items():
        rows = [[rng.choice(words) if rng.random() < wrong else x for x in each] for each in truths]
        write(name, map(space.join, rows))


@pytest.mark.parametrize(
    ("words", "space", "tokenizer"),
    [
        (WORDS, " ", "13a"),
        ("我今天不想去学校公园", "", "zh"),
        ("わたしはきょう学校へいく", "", "char"),
    ],
)
def test_scores_and_p_values_equal_those_of_sacrebleu_s_command(run, words, space, tokenizer):
    write_test_set(words, space)
    ours = json.loads(run("compare", "a.txt", "b.txt", "test.en", "ref1", "ref2", "--json")[1])
    flags = f"ref1 ref2 -i a.txt b.txt -m bleu chrf -tok {tokenizer} --paired-bs -f text -w 4"
    table = subprocess.check_output([sys.executable, "-m", "sacrebleu", *flags.split()]).decode()
    scores = [f"{ours[side][name]:.4f}" for side in "ab" for name in ("bleu", "chrf")]
    p_values = [f"{each:.4f}" for each in (ours["p_value"], ours["p_values"]["chrf"])]
    assert scores == re.findall(r"([\d.]+) \([\d.]+ ±", table)
    assert p_values == re.findall(r"\(p = ([\d.]+)\)", table) and ours["p_value"] > 0.001
    assert (ours["metric"], ours["difference"]) == ("bleu", ours["b"]["bleu"] - ours["a"]["bleu"])
    assert ours["a"] == json.loads(run("evaluate", "a.txt", "test.en", "ref1", "ref2", "--json")[1])


def test_the_p_value_of_exact_match_agrees_with_the_normal_approximation(run):
    write("test.tsv", [f"w{i}\tright" for i in range(1000)])
    write("a.txt", ["right"] * 100 + ["wrong"] * 900)
    write("b.txt", ["wrong"] * 100 + ["right"] * 130 + ["wrong"] * 770)
    flags = "--json", "--metrics", "exact_match"
    found = json.loads(run("compare", "a.txt", "b.txt", "test.tsv", *flags)[1])
    assert (found["metric"], found["difference"]) == ("exact_match", pytest.approx(3))
    assert found["p_value"] == pytest.approx(1 - NormalDist().cdf(30 / 230**0.5), abs=0.015)


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        ("a.txt good.txt", "B is better by BLEU (p = 0.001)."),
        ("good.txt a.txt", "A is better by BLEU (p = 0.001)."),
        ("a.txt good.txt --metrics token_error_rate", "B is better by token error rate"),
        ("a.txt good.txt --metrics rouge,token_error_rate", "B is better by ROUGE-L"),
        ("a.txt b.txt", "The difference in BLEU may be chance"),
    ],
)
def test_the_last_line_says_which_is_better(run, arguments, verdict):
    write_test_set()
    a, b, *flags = arguments.split()
    assert verdict in run("compare", a, b, "test.en", "ref1", *flags)[1].splitlines()[-1]


def test_identical_systems_do_not_differ_significantly(run):
    write_test_set()
    arguments = "compare", "a.txt", shutil.copy("a.txt", "copy.txt"), "test.en", "ref1"
    found = json.loads(run(*arguments, "--json", "--metrics", "rouge", "word_error_rate")[1])
    assert found["difference"] == 0 and set(found["p_values"].values()) == {1}
    assert run(*arguments, "--html", "page.html")[1].endswith("All outputs are the same.\n")


def test_a_handful_of_single_words_gives_no_verdict(run):
    write("test.tsv", ["Москва\tMoskva", "Киев\tKiev"])
    write("a.txt", ["Moscow", "Kyiv"])
    write("b.txt", ["Moskva", "Kiev"])
    _, out, err = run("compare", "a.txt", "b.txt", "test.tsv", "--json")
    assert json.loads(out)["metric"] == "chrf"  # BLEU is 0 for both
    assert "2 of 2 sources. That is too few" in json.loads(out)["verdict"] and "So few" in err


def test_what_generate_wrote_stands_for_its_model(run):
    rows = ["May 5, 2001\twrong", "", "Never\t", "May 5, 2001\t2000-00-00", "1/2/1999\t1922-09-11"]
    write("test.tsv", ["source\ttarget", *rows])
    for name, flags in ("out.txt", []), ("out.jsonl", ["--jsonl"]):
        Path(name).write_text(run("generate", SAMPLE, "test.tsv", *flags)[1], "utf-8")
    model = shutil.copy(SAMPLE, "model-without-a-suffix")
    for a in model, "out.jsonl":
        found = json.loads(run("compare", a, "out.txt", "test.tsv", "--json")[1])
        assert found["a"] == found["b"]
        assert (found["a"]["exact_match"], found["a"]["sources"]) == (100, 2)


def test_one_model_in_lower_case_makes_both_be_scored_so(run, monkeypatch):
    monkeypatch.setattr(systems, "_generate", lambda *_, **__: (["ein hund"], True))
    write("test.tsv", ["A dog\tEin Hund"])
    write("out.txt", ["EIN HUND"])
    _, out, err = run("compare", "out.txt", SAMPLE, "test.tsv", "--json")
    assert [json.loads(out)[side]["exact_match"] for side in "ab"] == [100, 100]
    assert "model.onnx works in lower case" in err


UNTIDY = ["source\ttarget", "one\teins", "two\t", "", "one\tein", "three\tdrei", ""]


@pytest.mark.parametrize(
    ("outputs", "notice"),
    [
        (b"ein\nzwei\n\nein\ndrei\n\n", None),
        (b"ein\nzwei\n\nein\ndrei", None),
        (gzip.compress("ein\r\n\r\n\r\nein\r\ndrei\r\n\r\n\r\n".encode("utf-16")), None),
        (
            b"ein\nzwei\n\nanders\ndrei\n",
            "repeated source, of which only the first counts (line 4)",
        ),
        ("ein\n\n\nei\u0301n\ndrei\n".encode(), "not in NFC as the references are"),
        (b"ein\nein\ndrei\n", "for its 3 rows with a pair"),
        (b"ein\ndrei\n", "for its 2 distinct sources"),
    ],
)
def test_lines_find_their_sources_past_skipped_and_repeated_rows(run, outputs, notice):
    write("test.tsv", UNTIDY)
    Path("out").write_bytes(outputs)
    _, out, err = run("evaluate", "out", "test.tsv", "--json")
    assert json.loads(out)["exact_match"] == 100
    assert notice in err if notice else "notice: out" not in err


def test_obsolete_entries_have_no_line_as_with_generate(run):
    entries = '#~ msgid "Old"', '#~ msgstr "Alt"', "", 'msgid "New"', 'msgstr "Neu"'
    write("de.po", entries)
    write("out.txt", ["Neu"])
    _, out, err = run("evaluate", "out.txt", "de.po", "--json")
    assert json.loads(out)["exact_match"] == 100 and "out.txt" not in err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("out.txt", b"a\n" * 4, "4 lines, but needs one for each of the data's 6 rows, or 3 rows"),
        ("out.txt", b"a\n" * 7, "out.txt has 7 lines"),
        ("out.txt", b"", "out.txt has 0 lines"),
        ("out.txt", b"ein\nf\xfcnf\n", "out.txt, line 2: byte 0xfc is not UTF-8"),
        ("out.jsonl", b'{"output": "ein"}\n', "under the key 'text'"),
        ("out.csv", b"one,ein\nthree,drei\n", "stands where a model should, but is a csv file"),
        ("out.txt", None, "There is no model at out.txt, nor a file of outputs."),
    ],
)
def test_outputs_that_do_not_fit_are_refused_before_any_search(
    run, monkeypatch, name, content, message
):
    monkeypatch.delattr(systems, "_generate")
    write("test.tsv", UNTIDY)
    if content is not None:
        Path(name).write_bytes(content)
    status, out, err = run("compare", SAMPLE, name, "test.tsv")
    assert (status, out) == (2, "")
    assert message in err


def test_the_worst_outputs_are_shown_with_their_lines(run):
    write("test.tsv", ["a\tHund", "", "b\tKatze", "c\tVogel", "b\tKater", "d\tein Pferd"])
    write("out.txt", ["Hund", "", "Maus\x1b[2J", "Vogal", "", "ein Pferde"])
    chrf = sacrebleu.sentence_chrf("Maus\x1b[2J", ["Katze", "Kater"]).score
    assert run("evaluate", "out.txt", "test.tsv", "--worst", 1)[1].split("\n\n")[1:] == [
        f"test.tsv, line 3: chrf {chrf:.2f}\n"
        "  source     b\n  output     Maus\\x1b[2J\n  reference  Katze\n  reference  Kater\n"
    ]
    flags = "--worst", 9, "--json", "--metrics", "character_error_rate"
    worst = json.loads(run("evaluate", "out.txt", "test.tsv", *flags)[1])["worst"]
    assert [(x["line"], round(x["character_error_rate"])) for x in worst] == [
        (3, 140),
        (4, 20),
        (6, 11),
    ]
    assert worst[1].items() >= {"source": "c", "output": "Vogal", "references": ["Vogel"]}.items()
    assert run("evaluate", "out.txt", "test.tsv", "--worst", 0)[0] == 2


def page_of(run, *arguments):
    assert run("compare", *arguments, "--html", "page.html")[0] == 0
    return lxml.html.fromstring(Path("page.html").read_bytes())


def test_the_page_has_scores_by_length_and_the_widest_margins(run):
    write_test_set()
    page = page_of(run, "a.txt", "b.txt", "test.en", "ref1")
    names = "test.en", "ref1", "a.txt", "b.txt"
    rows = list(zip(*(Path(name).read_text("utf-8").splitlines() for name in names), strict=True))

    groups = [[x.text_content() for x in row] for row in page.xpath("//table[2]/tbody/tr")]
    assert len(groups) > 2 and sum(int(group[1]) for group in groups) == len(rows)
    for lengths, _, *scores in groups:
        bounds = list(map(int, lengths.split("\N{EN DASH}")))
        group = [row for row in rows if bounds[0] <= len(row[0].split()) <= bounds[-1]]
        _, references, *outputs = zip(*group, strict=True)
        assert scores[:2] == [
            f"{sacrebleu.corpus_bleu(x, [references]).score:.2f}" for x in outputs
        ]

    def gain(row):
        a, b = (sacrebleu.sentence_chrf(output, [row[1]]).score for output in row[2:])
        return b - a

    widest = {"A": min(rows, key=gain), "B": max(rows, key=gain)}
    in_order = sorted(widest.items(), key=lambda each: -abs(gain(each[1])))
    for heading, (side, row) in zip(page.xpath("//h2")[:2], in_order, strict=True):
        assert heading.text == f"Where {side} is better"
        first = heading.xpath("following::article")[0]
        assert tuple(x.text_content() for x in first.find_class("text")) == row
        assert first.xpath(".//mark")


@pytest.mark.parametrize(
    ("a", "b", "headline"),
    [
        ("a.txt", "good.txt", "B is better"),
        ("good.txt", "a.txt", "A is better"),
        ("a.txt", "a.txt", "No clear winner"),
    ],
)
def test_the_page_starts_with_the_winner(run, a, b, headline):
    write_test_set()
    for flags in [], ["--metrics", "token_error_rate"]:
        assert page_of(run, a, b, "test.en", "ref1", *flags).findtext(".//h1") == headline


@pytest.mark.slow
def test_a_phone_shows_the_winner_and_the_widest_margin_at_once(run):
    write_test_set()
    long_name = shutil.copy("good.txt", "a_very_long_name_" * 4 + ".txt")
    page_of(
        run, "a.txt", long_name, "test.en", "ref1", "--metrics", "bleu", "token_error_rate", "rouge"
    )
    with launched() as browser:
        page = browser.new_page(viewport={"width": 360, "height": 640})
        page.goto(Path("page.html").absolute().as_uri())
        assert is_in_view(page, "h1") and is_in_view(page, "article")
        assert min(bar.bounding_box()["width"] for bar in page.locator(".bar").all()) > 50
        page.click("summary")
        assert not scrolls_sideways(page)


def test_users_text_stays_text_on_the_page(run):
    text = '<script>alert(1)</script><img src="x"> &amp; {{ 7 * 7 }} <!--'
    write("<i>.tsv", [f"source {text}\treference {text}"])
    write("<u>.txt", [f"{text} <blink>"])
    write("b.txt", [f"reference {text}"])
    page = page_of(run, "<u>.txt", "b.txt", "<i>.tsv")
    assert not page.xpath("//script | //img | //i | //u | //blink | //link | //@src | //@href")
    assert [each.text_content() for each in page.find_class("text")] == [
        *(f"source {text}", f"reference {text}", f"{text} <blink>", f"reference {text}")
    ]
    assert page.findtext(".//title") == "<u>.txt and b.txt"


@pytest.mark.parametrize(("page", "message"), [("./a.txt", "is an input"), (".", "is a folder")])
def test_the_page_replaces_no_input(run, page, message):
    write_test_set()
    status, out, err = run("compare", "a.txt", "b.txt", "test.en", "ref1", "--html", page)
    assert (status, out) == (2, "") and message in err
