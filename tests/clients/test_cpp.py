import pytest

from tests.clients.examples import EXPORT, LINES, assert_lines_match_python, needs_installed, run

pytestmark = [pytest.mark.slow, needs_installed("cpp/build/generate", "cpp")]

PROGRAM = EXPORT / "cpp" / "build" / "generate"


def test_it_writes_what_python_does(characters_onnx):
    assert_lines_match_python([PROGRAM], characters_onnx, [*LINES, "one\rline", "\x85\u2003"])


def test_a_line_that_is_too_long_is_reported(characters_onnx):
    code, output, errors = run(PROGRAM, characters_onnx, stdin="a" * 5000 + "\r\nA dog")
    assert code == 1 and errors.startswith("Line 1: The model refused")
    assert output == "\n" + run(PROGRAM, characters_onnx, stdin="A dog\n")[1]


def test_invalid_utf8_counts_as_unknown_characters(characters_onnx):
    unknown = run(PROGRAM, characters_onnx, stdin="☃a☃")
    assert run(PROGRAM, characters_onnx, stdin=b"\x80a\xff") == unknown


def test_other_files_are_refused(terms_onnx, tmp_path):
    code, _, errors = run(PROGRAM, terms_onnx)
    assert code == 1 and "characters on both sides" in errors
    code, _, errors = run(PROGRAM, tmp_path / "missing.onnx")
    assert code == 1 and "missing.onnx" in errors
