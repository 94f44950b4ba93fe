import pytest

from tests.clients.examples import (
    EXPORT,
    LINES,
    assert_lines_match_python,
    needs_installed,
    needs_program,
    run,
)

pytestmark = [pytest.mark.slow, needs_program("node"), needs_installed("js/node_modules", "js")]

COMMAND = ("node", EXPORT / "js" / "generate.js")


def test_a_character_model(characters_onnx):
    assert_lines_match_python(COMMAND, characters_onnx, [*LINES, "one\rline"])


def test_stored_sentence_splitting_glossary_and_protection(terms_onnx):
    outputs = assert_lines_match_python(COMMAND, terms_onnx, LINES)
    assert "Hund" in outputs[0]
    assert any("https://example.com/dog" in output for output in outputs)


@pytest.mark.parametrize(
    "options",
    [
        dict(beam_size=1, max_length=3, protect=False, split_sentences=False),
        dict(temperature=0.9, seed=7, repetition_penalty=2),
    ],
)
def test_options(terms_onnx, options):
    assert_lines_match_python(COMMAND, terms_onnx, LINES, **options)


@pytest.mark.parametrize(
    ("line", "message"),
    [("1" * 5000, "too long"), ("a" * 200_000, "too long"), ("dog " * 40, "refused")],
    ids=["tokens", "characters", "terms"],
)
def test_a_bad_line_gets_an_empty_output_and_the_next_its_own(terms_onnx, line, message):
    code, output, errors = run(*COMMAND, terms_onnx, stdin=f"{line}\nA dog runs.")
    assert code == 1
    assert errors.startswith("Line 1: ") and message in errors
    assert output.startswith("\n") and "Hund" in output


@pytest.mark.parametrize(
    ("setting", "message"),
    [("beam_size=0", "refused"), ("beams=2", "not an option"), ("protect=1", "must be a boolean")],
)
def test_a_bad_option(characters_onnx, setting, message):
    code, _, errors = run(*COMMAND, characters_onnx, setting, stdin="a\n")
    assert code == 1 and message in errors


def test_files_that_are_no_export(characters_onnx, tmp_path):
    path = tmp_path / "other.onnx"
    for content, message in [(b"", "not exported"), (characters_onnx.read_bytes()[:999], "short")]:
        path.write_bytes(content)
        code, _, errors = run(*COMMAND, path)
        assert code == 1 and message in errors
