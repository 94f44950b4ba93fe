import json
import subprocess
import sys

import pytest

from keras_seq2seq.cli import main


@pytest.fixture
def files(tmp_path):
    rows = ["a dog\tein Hund", "a cat\teine Katze", "a dog\tein Hund", "OK\tOK", "lonely"]
    rows += ["a dog\tder Hund", f"Hi\t{'sehr ' * 20}lang", f"{'very ' * 20}long\tja"]
    (tmp_path / "train.tsv").write_text("\n".join(rows))
    (tmp_path / "valid.tsv").write_text("new\tneu\na cat\teine Katze\na dog\tHund\n")
    return [str(tmp_path / "train.tsv"), "--valid", str(tmp_path / "valid.tsv")]


def numbers(findings):
    return [each["numbers"] for each in findings["causes"]]


def test_the_report(files, capsys):
    assert main(["inspect", *files, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["pairs"], report["distinct_sources"]) == (7, 5)
    assert numbers(report["skipped"]) == [[5]]
    assert numbers(report["duplicates"]) == [[3]]
    assert numbers(report["copies"]) == [[4]]
    assert numbers(report["suspicious_ratios"]) == [[7], [8]]
    assert report["lengths"]["source_words"] == dict(min=1, median=2, p90=21, p99=21, max=21)
    assert report["lengths"]["target_characters"]["median"] == 8
    assert numbers(report["valid"]["shared_pairs"]) == [[2]]
    assert numbers(report["valid"]["shared_sources"]) == [[2, 3]]

    assert main(["inspect", *files]) == 0
    assert "1 with a target far too long for its source (line 7)" in capsys.readouterr().out


def test_a_dump_holds_pairs_alone(tmp_path, capsys):
    path = tmp_path / "a.txt"
    path.write_bytes('x|y\n"b\u2028ö"|a\n|c\n'.encode("gb18030"))
    flags = "--delimiter | --header yes --quotes csv --encoding gb18030 --source 2 --target 1"
    assert main(["inspect", str(path), "--dump", *flags.split()]) == 0
    output = capsys.readouterr()
    assert output.out == '{"source": "a", "target": "b\\u2028ö"}\n'
    assert "an empty target (line 3)" in output.err


def test_heavy_libraries_are_not_imported(files):
    heavy = "{'tensorflow', 'keras', 'pyarrow', 'openpyxl'} & set(sys.modules)"
    code = f"import sys, keras_seq2seq.cli as c; sys.exit(c.main(sys.argv[1:]) or {heavy} or 0)"
    subprocess.run([sys.executable, "-c", code, "inspect", *files], check=True)
