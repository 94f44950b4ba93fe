"""How the commands share the cores, when --workers is left out."""

import shutil
from dataclasses import replace

import onnxruntime
import pytest

from keras_seq2seq.runtime import threads as cores
from keras_seq2seq.runtime.loading import open_generator
from keras_seq2seq.runtime.manifest import Footprint
from tests.basics import ROOT

SAMPLE = ROOT / "tests/samples/format-1/model.onnx"


@pytest.fixture
def seen(monkeypatch):
    """The threads of each session that is opened, and the size of each batch, on four cores."""
    seen = {"threads": [], "batches": []}

    class Session(onnxruntime.InferenceSession):
        def __init__(self, path, settings, providers):
            seen["threads"].append(settings.intra_op_num_threads)
            super().__init__(path, settings, providers)

        def run(self, outputs, inputs, options):
            seen["batches"].append(len(inputs["source_ids"]))
            return super().run(outputs, inputs, options)

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(cores, "core_count", lambda: 4)
    monkeypatch.setattr(cores.os, "cpu_count", lambda: 4)
    return seen


def lines(count):
    return "".join(f"{'a' * (1 + i % 7)}\n" for i in range(count))


@pytest.mark.parametrize(
    ("count", "flags", "threads", "batches"),
    [
        (128, [], 1, [32] * 4),
        (40, [], 1, [10] * 4),
        (8, [], 3, [4] * 2),
        (3, [], 0, [3]),
        (40, ["--workers", 1], 0, [8, 32]),
        (3, ["--workers", 4], 1, [1] * 3),
    ],
)
@pytest.mark.parametrize("piped", [False, True])
def test_the_input_decides_and_the_outputs_stay(
    run, seen, tmp_path, count, flags, threads, batches, piped
):
    (file := tmp_path / "sources.txt").write_text(lines(count))
    _, outputs, _ = run("generate", SAMPLE, *flags, *[file] * (not piped), stdin=file.read_bytes())
    assert (seen["threads"], seen["batches"]) == ([threads], batches)
    assert len(outputs.splitlines()) == count
    assert outputs == run("generate", SAMPLE, file, "--workers", 1)[1]


def test_a_long_file_loads_the_model_once_even_if_its_last_part_is_short(run, seen, tmp_path):
    (file := tmp_path / "sources.txt").write_text(lines(65))
    run("generate", SAMPLE, file, "--batch-size", 1, "--max-length", 2)
    assert (seen["threads"], len(seen["batches"])) == ([1], 65)


def test_workers_leave_each_other_room_in_max_memory(seen):
    generator = open_generator(str(SAMPLE), None)
    generator.manifest = replace(generator.manifest, footprint=Footprint(2**30, 0))  # GiB a token
    generator.search([[5] * 12] * 16, max_length=2)  # of the 32 that so old a file allows
    assert seen["threads"] == [3]


def test_a_file_that_was_replaced_is_never_loaded(seen, tmp_path):
    path = shutil.copy(SAMPLE, tmp_path)
    begun, waiting = open_generator(path, None), open_generator(path, None)
    begun.search(["a"])
    (tmp_path / SAMPLE.name).write_bytes(b"another export")
    assert len(begun.search(lines(40).split())) == 40
    with pytest.raises(ValueError, match="has changed since the command began"):
        waiting.search(["a"])
    assert seen["threads"] == [0]


def test_a_process_that_is_limited_to_some_cores_has_no_more_threads(monkeypatch):
    monkeypatch.setattr(cores, "core_count", lambda: 2)
    monkeypatch.setattr(cores.os, "cpu_count", lambda: 64)
    assert cores.threads_for(1) == 2


@pytest.mark.parametrize(("quota", "count"), [("max 100000", 8), ("250000 100000", 3), (None, 8)])
def test_a_containers_quota_counts(monkeypatch, tmp_path, quota, count):
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(cores, "_QUOTA", tmp_path / "cpu.max")
    if quota:
        (tmp_path / "cpu.max").write_text(quota + "\n")
    assert cores.core_count() == count
