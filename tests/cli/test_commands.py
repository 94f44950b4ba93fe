import json
import re
import runpy
import sys

import pytest
from matplotlib import font_manager

import keras_seq2seq as ks
from keras_seq2seq.cli import demo
from keras_seq2seq.cli.demo_data import date_pairs
from keras_seq2seq.errors import Notice
from keras_seq2seq.training.status import Status
from tests.basics import ROOT, run_python, slow, without_modules


def assert_both_exports_read_dates(printed):
    accuracies = re.findall(r"(model.onnx|saved_model): ([\d.]+)% exact match", printed)
    assert [name for name, _ in accuracies] == ["model.onnx", "saved_model"]
    assert accuracies[0][1] == accuracies[1][1]
    assert float(accuracies[0][1]) > 90


def test_the_demo_reports_from_both_exports(dates_run):
    assert_both_exports_read_dates(dates_run[1])


@pytest.mark.slow
@pytest.mark.smoke
def test_the_demo_s_training_runs():
    """The fixture `dates_run` leaves it out."""
    assert int(demo._trained_model(date_pairs(99), 2, Status()).optimizer.iterations) == 2


@pytest.mark.slow
def test_the_demo_learns(tmp_path):
    printed = run_python("-m", "keras_seq2seq", "demo", "--out", tmp_path, "--steps", 800)
    assert_both_exports_read_dates(printed)


@pytest.mark.parametrize("model", [".", *slow("model.keras"), "model.onnx", "saved_model"])
def test_generate_writes_a_line_for_each_line(run, dates_run, model):
    stdin = b"March 3rd, 2031\r\n\n14 July 1989"
    assert run("generate", dates_run[0] / model, stdin=stdin)[:2] == (
        0,
        "2031-03-03\n\n1989-07-14\n",
    )


def test_generate_json_lines_and_the_length_limit(run, dates_run, tmp_path):
    (tmp_path / "in.txt").write_text("14 July 1989\n")
    flags = ["--jsonl", "--n-best", 2, "--max-length", 3]
    _, out, err = run("generate", dates_run[0] / "model.onnx", *flags, tmp_path / "in.txt")
    record = json.loads(out)
    assert (record["status"], len(record["n_best"])) == (1, 2)
    assert "1989".startswith(record["text"])
    assert re.search(
        r"notice: .*in.txt: 1 with an output that hit the length limit.*\(line 1\)", err
    )


def test_a_row_that_cannot_be_served_costs_the_others_nothing(run, dates_run):
    stdin = b"14 July 1989\n" + b"7 " * 5000 + b"\nMarch 3rd, 2031"
    status, out, err = run("generate", dates_run[0] / "model.onnx", stdin=stdin)
    assert (status, out) == (2, "1989-07-14\n\n2031-03-03\n")
    assert "stdin, line 2: Its length is" in err.splitlines()[-1]


def test_evaluate(run, dates_run, tmp_path):
    data = tmp_path / "test.tsv"
    data.write_text("14 July 1989\twrong\t1989-07-14\nMarch 3rd, 2031\twrong\twrong\n")
    flags = ["--target", 2, "--target", 3, "--json", "--metrics", "word_error_rate,rouge"]
    scores = json.loads(run("evaluate", dates_run[0] / "model.onnx", data, *flags)[1])
    assert scores["exact_match"] == scores["word_error_rate"] == scores["rougeL"] == 50
    assert {"bleu", "chrf", "bleu_signature"} <= set(scores)


@pytest.mark.slow
def test_train_then_export(run, tmp_path, monkeypatch):
    data = tmp_path / "words.dic"
    data.write_text("CAT  K AE T\nTACK  T AE K\nAT  AE T\n")
    command = (
        *("train", data, "--valid", data, "--delimiter", "  ", "--out", tmp_path / "run"),
        *("--source-tokens", "char", "--target-tokens", "word", "--lowercase"),
        *("--encoder", "gru", "--decoder", "rnn", "--steps", 60),
    )
    status, out, err = run(*command, "--monitor", "exact_match")
    assert (status, out) == (0, f"{tmp_path / 'run' / 'model.keras'}\n")
    assert "val_token_accuracy 1," in err and "val_exact_match 100," in err
    assert "Training on the CPU." in err
    assert "Reading the pairs" in err and "few pairs" in err and "it reached --steps 60" in err
    assert int(ks.load_model(tmp_path / "run").optimizer.iterations) == 60
    assert run(*command)[0] == 0  # it keeps its metric
    assert "monitor was 'val_exact_match' and is now" in run(*command, "--monitor", "rouge")[2]
    status, _, err = run(
        *("train", data, "--delimiter", "  ", "--from", tmp_path / "run", "--add-characters"),
        *("--out", tmp_path / "tuned"),
    )
    assert status == 2 and "--add-characters needs subwords" in err

    for script, name in ("to_onnx", "words.onnx"), ("to_saved_model", "1"):
        command = [ROOT / "export" / f"{script}.py", tmp_path / "run", "--out", tmp_path / name]
        monkeypatch.setattr(sys, "argv", [str(each) for each in command])
        with pytest.raises(SystemExit, match=r"^0$"):
            runpy.run_path(sys.argv[0], run_name="__main__")
        assert run("generate", tmp_path / name, stdin=b"tack\nCat\n")[1] == (
            f"{tmp_path / name}\nt ae k\nk ae t\n"  # the export prints its path
        )


def test_plot(run, dates_run, tmp_path):
    assert run("plot", dates_run[0], "14 July 1989 $$", "--out", tmp_path / "a.png")[0] == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.tensorflow
def test_a_plot_shows_the_weights_and_says_when_a_font_is_missing(monkeypatch):
    tokenizer = ks.Tokenizer.train([("ab", "你好")], source_tokens="char", target_tokens="char")
    model = ks.Seq2Seq(
        ks.RecurrentEncoder("gru", 1, 8), ks.RecurrentDecoder("gru", 1, 8), tokenizer
    )
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with pytest.warns(Notice, match="No installed font has 你 好.*CJK font"):
        axes = ks.plot_attention(model, "aba", "你好").axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["你", "好", "</s>"]
    assert (axes.images[0].get_array() == model.attention("aba", "你好")).all()


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ("train missing.tsv --out new", b"", "missing.tsv: No such file"),
        ("train held-out-dates.tsv --out .", b"", "model.keras exists already"),
        ("train held-out-dates.tsv --out new --epochs 0", b"", "epochs must be above 0"),
        ("train held-out-dates.tsv --out new --lora 2", b"", "--lora needs --from"),
        ("train held-out-dates.tsv --out new --from x --preset tiny", b"", "cannot go with --from"),
        ("generate model.onnx --glossary model.onnx", b"", "model.onnx, line"),
        ("generate model.onnx --source en", b"", "--source needs a FILE"),
        ("generate missing", b"", "no model at missing"),
        ("generate held-out-dates.tsv", b"", "held-out-dates.tsv is not an ONNX file"),
        ("generate model.onnx --beam-size 0", b"", "beam_size must be"),
        ("generate model.onnx --n-best 2", b"", "Add --jsonl"),
        ("generate model.onnx", b"ok\n\xff\n", "stdin, line 2: byte 0xff"),
        ("evaluate model.onnx held-out-dates.tsv --metrics meteor", b"", "got 'meteor'"),
        ("export model.onnx --format onnx --out x.onnx", b"", "not a .keras file"),
        ("export . --quantize int8 --out x-1.2", b"", "--quantize is for --format onnx or litert"),
        ("export . --input seed --out x.TFLITE", b"", "--input is for --format onnx."),
        ("export . --out x.onx", b"", "x.onx names no format"),
        ("export . --input speed --out x.onnx", b"", "'speed' cannot be an input"),
        ("export . --format onnx --out model.keras", b"", "model.keras, which is an input"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_gives_one_message_and_status_2(
    run, dates_run, monkeypatch, arguments, stdin, message
):
    monkeypatch.chdir(dates_run[0])
    status, out, err = run(*arguments.split(), stdin=stdin)
    assert (status, out) == (2, "")
    assert err.count("error: ") == 1
    assert message in err.splitlines()[-1]


def test_help_and_text_handling_import_no_tensorflow():
    script = without_modules("tensorflow", "keras") + (
        "import keras_seq2seq as ks, keras_seq2seq.cli\n"
        "ks.Tokenizer, ks.read_pairs, ks.OnnxGenerator\n"
        "keras_seq2seq.cli.main(['--help'])"
    )
    assert "generate" in run_python("-c", script)
