"""A command checks where it will write before it opens a model, and replaces nothing precious."""

from pathlib import Path

import pytest

FILES = "m.keras folder/model.keras run/model.keras run/run.json sm/saved_model.pb a.tsv b.tsv"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trim m.keras a.tsv --out m.keras", "which is an input"),
        ("trim m.keras a.tsv --out link.keras", "which is an input"),
        ("trim folder a.tsv --out folder", "which is an input"),
        ("trim folder/model.keras a.tsv --out folder/", "which is an input"),
        ("trim m.keras a.tsv --out run", "belongs to a training run"),
        ("trim m.keras a.tsv --out a.tsv", "a.tsv is a file"),
        ("import checkpoint --out m.onnx", "names an export"),
        ("import checkpoint --out sm", "names an export"),
        ("export m.keras --out link.onnx", "which is an input"),
        ("export m.keras --format onnx --out a.tsv", "is no .onnx file"),
        ("export m.keras --out a.tsv/saved", "a.tsv is a file"),
        ("plot run dog --out run/learning-curve.png", "belongs to a training run"),
        ("compare m.keras folder --html a.tsv b.tsv", "is no .html or .htm file"),
        ("demo --out a.tsv", "a.tsv is a file"),
    ],
)
def test_a_bad_output_is_refused_at_once(run, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    for path in map(Path, FILES.split()):
        path.parent.mkdir(exist_ok=True)
        path.write_text("dog\tHund\n")
    for link in "link.keras", "link.onnx":
        Path(link).symlink_to("m.keras")
    before = set(tmp_path.rglob("*"))
    status, out, err = run(*command.split())
    assert (status, out) == (2, "") and message in err
    assert set(tmp_path.rglob("*")) == before
    assert {each.read_text() for each in before if each.is_file()} == {"dog\tHund\n"}
