"""`generate` and `score` write a line for each row, and say what became of it."""

import json

import pytest

import keras_seq2seq as ks
from tests.basics import slow
from tests.helpers import small_transformer

GOOD = [("14 July 1989", "1989-07-14"), ("March 3rd, 2031", "1999-01-01")]
NO_SCORE = -1e9


def records(out):
    return [json.loads(line) for line in out.splitlines()]


def test_score_keeps_a_line_for_every_row(run, dates_file, tmp_path):
    rows = ["\t".join(GOOD[0]), "", "\tx", "alone", "x\t", "7 " * 5000 + "\tx", "\t".join(GOOD[1])]
    (data := tmp_path / "pairs.tsv").write_text("\n".join(rows))
    first, last = ks.OnnxGenerator(dates_file).score(GOOD)
    status, out, err = run("score", dates_file, data)
    assert status == 0
    assert list(map(float, out.split())) == pytest.approx([first, *[NO_SCORE] * 5, last], abs=1e-5)
    assert "line 6: Its length is" in err

    found = records(run("score", dates_file, data, "--jsonl")[1])
    assert [each["line"] for each in found] == [1, 2, 3, 4, 5, 6, 7]
    causes = ["no text", "empty source", "too few columns", "empty target", "Its length is"]
    assert all(cause in each["error"] for cause, each in zip(causes, found[1:6], strict=True))
    assert "error" not in found[0] | found[6]


def test_score_keeps_a_line_for_every_target(run, dates_file, tmp_path):
    (data := tmp_path / "pairs.tsv").write_text("1 May 2001\t\tb\nalone\n2 May 2001\ta\tb\n")
    found = records(run("score", dates_file, data, "--target", 2, "--target", 3, "--jsonl")[1])
    assert [each["line"] for each in found] == [1, 1, 2, 2, 3, 3]
    assert [each["score"] > NO_SCORE for each in found] == [False, True, False, False, True, True]


@pytest.mark.parametrize("command", ["score", "generate"])
def test_a_blank_line_among_records_keeps_its_place(run, dates_file, tmp_path, command):
    record = '{"source": "7/4/1976", "target": "1976-07-04"}\n'
    (tmp_path / "a.jsonl").write_text("\n" * 150 + record)
    *blank, last = run(command, dates_file, tmp_path / "a.jsonl")[1].splitlines()
    assert len(blank) == 150 and last not in blank


def test_score_follows_a_memory_budget(run, dates_file, tmp_path):
    (data := tmp_path / "pairs.tsv").write_text("1 May 2001\t2001\n" + "7 " * 500 + "\t2001\n")
    assert min(map(float, run("score", dates_file, data)[1].split())) > NO_SCORE
    _, out, err = run("score", dates_file, data, "--max-memory", 0.005)
    assert [float(each) > NO_SCORE for each in out.split()] == [True, False]
    assert "line 2: " in err and "max_memory is 0.005" in err


def test_generate_keeps_a_line_for_a_row_that_cannot_be_read(run, dates_file, tmp_path):
    (data := tmp_path / "in.jsonl").write_text('{"a": "14 July 1989"}\n{"a": \n' * 2)
    status, out, err = run("generate", dates_file, data, "--source", "a")
    assert (status, out) == (2, "1989-07-14\n\n" * 2)
    assert "line 2: The source cannot be read from a row with invalid JSON" in err


def test_json_lines_say_what_was_cut(run, dates_file):
    flags = ["--jsonl", "--truncate", "--beam-size", 1, "--max-length", 2]
    out = run("generate", dates_file, *flags, stdin=b"\n14 July 1989\n" + b"7 " * 2100)[1]
    blank, cut_output, cut_source = records(out)
    assert (blank["status"], blank["truncated"], blank["shortened"]) == (0, False, False)
    assert (cut_output["status"], cut_output["truncated"]) == (1, False)
    assert cut_source["truncated"] is True


def test_a_json_line_holds_no_line_break(run, dates_file, tmp_path):
    source = "a\u2028b\x85c\u2029d"
    (data := tmp_path / "pairs.tsv").write_text(f"{source}\t2001\n", encoding="utf-8")
    assert [each["source"] for each in records(run("score", dates_file, data, "--jsonl")[1])] == [
        source
    ]


def test_evaluate_names_the_tokenizer_for_the_script(run, dates_file, tmp_path):
    (data := tmp_path / "pairs.tsv").write_text("14 July 1989\tวันที่สิบสี่กรกฎาคม\n", "utf-8")
    assert json.loads(run("evaluate", dates_file, data, "--json")[1])["bleu_tokenizer"] == "char"


@pytest.mark.parametrize("flags", [[], *slow(["--task", "map"])])
def test_score_puts_a_translator_s_untranslated_pairs_last(run, tmp_path, flags):
    pairs = [("A dog.", "Ein Hund."), ("A dog.", "A  dog."), ("a dog", "A dog."), ("1 2", "1 2")]
    tokenizer = ks.Tokenizer.train(pairs, source_tokens="char", target_tokens="char")
    model = small_transformer(tokenizer=tokenizer, stack={"num_layers": 1})
    model.set_search_defaults(task="translate")
    model.save(tmp_path / "m.keras")
    (data := tmp_path / "pairs.tsv").write_text("\n".join(map("\t".join, pairs)))
    _, out, err = run("score", tmp_path / "m.keras", data, "--jsonl", *flags)
    marked = [False, not flags, False, False]
    assert [each["untranslated"] for each in records(out)] == marked
    assert [each["score"] == NO_SCORE for each in records(out)] == marked
    assert ("only repeats its source (line 2)" in err) == any(marked)
