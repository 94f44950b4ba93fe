"""The Node and C++ programs. They behave alike, so they share tests."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.clients.examples import (
    EXPORT,
    IDS_ONNX,
    LINES,
    STATUSES,
    TOKENIZERS,
    Answer,
    assert_writes,
    needs_installed,
    needs_program,
    python_answers,
    run,
)

CLIENTS = [
    pytest.param(
        ["node", EXPORT / "js" / "generate-text.js"],
        id="node",
        marks=[needs_program("node"), needs_installed("js/node_modules", "js")],
    ),
    pytest.param(
        [EXPORT / "cpp" / "build" / "generate"],
        id="cpp",
        marks=needs_installed("cpp/build/generate", "cpp"),
    ),
]
pytestmark = [pytest.mark.slow, pytest.mark.parametrize("client", CLIENTS)]


@pytest.mark.parametrize("kind", TOKENIZERS)
def test_it_writes_and_reports_what_python_does(client, kind, text_onnx):
    lines = [*LINES, "one\rline", "\x85\u2003", "1½ ☃"]
    answers = python_answers(text_onnx(kind), lines)
    assert_writes([*client, text_onnx(kind)], lines, answers)
    assert any(answer.status for answer in answers)
    assert len({answer.text[:30] for answer in answers}) > len(lines) / 2
    if kind not in ("sentencepiece", "byte_pairs"):  # those can spell any text in bytes
        assert "☃" in answers[-1].lost_text


@pytest.mark.smoke
def test_stored_sentence_splitting_glossary_and_protection(client, text_terms_onnx):
    answers = python_answers(text_terms_onnx, LINES)
    assert_writes([*client, text_terms_onnx], LINES, answers)
    assert "Hund" in answers[0].text
    assert any("https://example.com/dog" in answer.text for answer in answers)


def test_t5_small(client, t5_onnx):
    lines = ["The house is wonderful. Open the door.", "Hello {name}, add 1½ cups."]
    answers = python_answers(t5_onnx, lines)
    assert_writes([*client, t5_onnx], lines, answers)
    assert answers[0].text.startswith("Das Haus ist wunderbar. ") and "{name}" in answers[1].text


def test_each_status_has_its_words_and_only_a_refusal_fails(client, statuses_onnx):
    for statuses in [2], [each for each in STATUSES if each != 2]:
        answers = [Answer("a" * status, status) for status in statuses]
        assert_writes([*client, statuses_onnx], [each.text for each in answers], answers)


def test_required_inputs_choose_the_language_and_the_beam(client, languages_onnx):
    lines, seen = LINES[:8], set()
    for language, beam_size in ("de", 1), ("fr", 1), ("fr", 8):
        options = dict(target_language=language, beam_size=beam_size)
        answers = python_answers(languages_onnx, lines, **options)
        settings = [f"{name}={value}" for name, value in options.items()]
        assert_writes([*client, languages_onnx, *settings], lines, answers)
        seen.add(tuple(answer.text for answer in answers))
    assert len(seen) == 3
    for settings in ["target_language=xx", "beam_size=1"], ["target_language=de", "beam_size=0"]:
        assert_writes([*client, languages_onnx, *settings], ["A dog"], [Answer("", 2)])


@pytest.mark.parametrize(("protect", "status"), [("true", 5), ("false", 0)])
def test_required_inputs_of_other_types(client, options_onnx, protect, status):
    settings = "top_p=0.55e1", f"protect={protect}", "source_prefix=ä=b: "
    assert_writes([*client, options_onnx, *settings], ["a"], [Answer("ä=b: ", status)])


def test_an_option_that_is_missing_mistyped_or_not_required(client, languages_onnx, options_onnx):
    german, prefixed = [languages_onnx, "target_language=de"], [options_onnx, "source_prefix="]
    for arguments, message in [
        (german, "needs beam_size=VALUE"),
        ([*german, "beam_size=1.5"], "beam_size must be a whole number"),
        ([*german, "beam_size="], "beam_size must be a whole number"),
        ([*german, "beam_size=2", "max_length=3"], "export with --input max_length."),
        ([*prefixed, "top_p=1,5", "protect=true"], "top_p must be a number"),
        ([*prefixed, "top_p=1", "protect=1"], "protect must be true or false"),
    ]:
        code, output, errors = run(*client, *arguments, stdin="a\n")
        assert (code, output) == (1, "") and message in errors


@pytest.mark.parametrize(
    "line",
    [b"a\xffb", "狗".encode()[:2], b"1" * 5000, b"a" * 200_000],
    ids=["invalid", "cut", "tokens", "bytes"],
)
def test_a_bad_line_gets_an_empty_output_and_the_next_its_own(client, text_onnx, line):
    command = [*client, text_onnx("char")]
    code, output, errors = run(*command, stdin=line + b"\nA dog\n")
    assert code == 1 and errors.startswith("Line 1: Refused")
    assert output == "\n" + run(*command, stdin="A dog\n")[1]


def test_line_ends(client, text_onnx):
    command = [*client, text_onnx("char")]
    assert run(*command, stdin="A dog\r\n\r\nruns") == run(*command, stdin="A dog\n\nruns\n")
    assert run(*command) == (0, "", "")


def test_it_answers_a_line_before_the_input_ends(client, text_onnx):
    command, pipe = [*client, text_onnx("char")], subprocess.PIPE
    with ThreadPoolExecutor(1) as pool, subprocess.Popen(command, stdin=pipe, stdout=pipe) as child:
        child.stdin.write(b"A dog\n")
        child.stdin.flush()
        try:
            answer = pool.submit(child.stdout.readline).result(timeout=60)
        finally:
            child.kill()
    assert answer.decode() == run(*command, stdin="A dog\n")[1]


def test_other_files_and_arguments_are_refused(client, tmp_path):
    for arguments, message in [
        ([IDS_ONNX], "takes ids, not text. Export the model again"),
        ([tmp_path / "missing.onnx"], "missing.onnx"),
        ([IDS_ONNX, "beam_size"], "Usage"),
        ([], "Usage"),
    ]:
        code, output, errors = run(*client, *arguments, stdin="a\n")
        assert (code, output) == (1, "") and message in errors
