"""The commands as processes: in pipes, with streams closed or full, and under signals."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from keras_seq2seq.atomic import UNFINISHED
from keras_seq2seq.cli import main
from keras_seq2seq.runtime.engines.onnx import OnnxFileGenerator
from tests.basics import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and signals")

COMMAND = ["-m", "keras_seq2seq"]
PATIENCE = 300  # seconds after which a process that hangs is ended


@contextmanager
def started(*arguments, shell='exec "$@"', **options):
    """Python, with buffered streams as in a user's pipe."""
    env = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": ""}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = ["sh", "-c", shell, "sh", sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, env=env, text=True, **pipes, **options) as process:
        (timer := threading.Timer(PATIENCE, process.kill)).start()
        try:
            yield process
        finally:
            timer.cancel()
            process.kill()


def finished(*arguments, **options):
    with started(*COMMAND, *arguments, **options) as process:
        out, err = process.communicate("14 July 1989\n")
    assert "Traceback" not in err and "Exception ignored" not in err
    return process.returncode, out, err


def test_a_program_can_talk_to_generate(dates_file):
    with started(*COMMAND, "generate", dates_file) as process:
        for sent, answer in [
            ("14 July 1989\n", "1989-07-14\n"),
            ("\nMarch 3rd", "\n"),  # half a line holds up no whole one
            (", 2031\n", "2031-03-03\n"),
        ]:
            process.stdin.write(sent)
            process.stdin.flush()
            assert process.stdout.readline() == answer
        assert process.communicate() == ("", "") and process.returncode == 0


def test_lines_that_have_arrived_are_searched_together(dates_file, monkeypatch, capsys):
    sizes, search = [], OnnxFileGenerator.results

    def counting(self, sources, **options):
        sizes.append(len(sources))
        return search(self, sources, **options)

    monkeypatch.setattr(OnnxFileGenerator, "results", counting)
    reader, writer = os.pipe()
    os.write(writer, b"14 July 1989\n" * 300)
    os.close(writer)
    with os.fdopen(reader) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert main(["generate", str(dates_file), "--batch-size", "4"]) == 0
    assert sizes == [256, 44] and capsys.readouterr().out == "1989-07-14\n" * 300


@pytest.mark.parametrize(
    ("redirection", "status", "out", "message"),
    [
        ("<&-", 2, "", "stdin is closed"),
        ("0>/dev/null", 2, "", "stdin: Bad file descriptor"),
        (">&-", 141, "", "stdout is closed"),
        (">/dev/full", 2, "", "stdout: No space left on device"),
        ("--max-length 3 2>&-", 0, "1", ""),  # its notice must not go to stdout
        ("--max-length 3 2>/dev/full", 0, "1", ""),
    ],
)
def test_a_stream_that_is_closed_or_full(dates_file, redirection, status, out, message):
    found = finished("generate", dates_file, shell=f'exec "$@" {redirection}')
    assert (found[0], found[1][:1]) == (status, out)
    assert message in found[2] and "notice" not in found[1]


def test_a_reader_that_leaves_is_no_error(dates_file):
    with started(*COMMAND, "generate", dates_file) as process:
        process.stdout.close()
        assert process.communicate("14 July 1989\n")[1] == "" and process.returncode == 141


@pytest.mark.parametrize("command", ["--help", "inspect DATA", "score M DATA", "evaluate M DATA"])
def test_results_on_a_full_disk(dates_file, tmp_path, command):
    (data := tmp_path / "pairs.tsv").write_text("14 July 1989\t1989-07-14\n")
    arguments = [{"M": dates_file, "DATA": data}.get(each, each) for each in command.split()]
    status, _, err = finished(*arguments, shell='exec "$@" >/dev/full')
    assert status == 2 and err.endswith("error: stdout: No space left on device.\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "export M --format onnx --out out/a.onnx",
        "export M --format saved_model --out out/a",
        "plot M 1989 --out out/a.png",
        "demo --steps 1 --out out",
        "train DATA --steps 1 --out out",
        "import google-t5/t5-small --out out/a.keras",
    ],
)
def test_files_on_a_full_disk(dates_run, tmp_path, command):
    paths = {"M": dates_run[0], "DATA": dates_run[0] / "held-out-dates.tsv"}
    arguments = [paths.get(each, each) for each in command.split()]
    status, _, err = finished(*arguments, shell='ulimit -f 16; exec "$@"', cwd=tmp_path)
    last = err.splitlines()[-1]
    assert status == 2 and "File too large" in last and "out" in last and UNFINISHED not in last
    assert not list(tmp_path.rglob(f"{UNFINISHED}*"))


WRITER = """
import signal, sys, time
from keras_seq2seq.atomic import atomic_path
from keras_seq2seq.cli import export, main

class Swallowing:
    def __del__(self):
        print("writing", flush=True)
        time.sleep(600)

def run(args):
    with atomic_path(args.out) as draft:
        draft.write_text("half")
        {}
        time.sleep(600)

export.run = run
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
sys.exit(main(["export", "model", "--format", "onnx", "--out", "a.onnx"]))
"""


@pytest.mark.parametrize(
    ("number", "step"),
    [
        ("SIGTERM", "print('writing', flush=True)"),
        ("SIGHUP", "print('writing', flush=True)"),
        ("SIGTERM", "Swallowing()"),
    ],
)
def test_a_signal_leaves_the_old_file_and_no_scratch(tmp_path, number, step):
    (old := tmp_path / "a.onnx").write_text("old")
    with started("-c", WRITER.format(step), cwd=tmp_path) as process:
        assert process.stdout.readline() == "writing\n"
        process.send_signal(signal.Signals[number])
        assert process.communicate()[1] == f"keras-seq2seq: stopped by {number}.\n"
    assert process.returncode == 128 + signal.Signals[number]
    assert list(tmp_path.iterdir()) == [old] and old.read_text() == "old"


@pytest.mark.slow
@pytest.mark.parametrize("format", ["onnx", "saved_model"])
def test_sigterm_during_a_real_export(dates_run, tmp_path, format):
    arguments = ["export", dates_run[0], "--format", format, "--out", tmp_path / "exported"]
    with started(*COMMAND, *arguments) as process:
        while process.poll() is None and not list(tmp_path.glob(f"{UNFINISHED}*")):
            time.sleep(0.01)
        process.terminate()
        assert process.communicate()[1].endswith("stopped by SIGTERM.\n")
    assert process.returncode == 143 and not list(tmp_path.iterdir())
