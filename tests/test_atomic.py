import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from keras_seq2seq.atomic import UNFINISHED, atomic_path, discard, output_file
from keras_seq2seq.errors import InputError
from keras_seq2seq.training.folder import RunFolder
from tests.training.drive import watch_trash


def write(path, text, folder=False):
    with atomic_path(path) as draft:
        if folder:
            (draft / "inner").mkdir(parents=True)
        (draft / "inner" / "file" if folder else draft).write_text(text)
        if text == "half":
            raise ZeroDivisionError


@pytest.mark.parametrize("folder", [False, True])
def test_on_drive_neither_an_old_version_nor_a_failed_one_takes_room(tmp_path, monkeypatch, folder):
    trash, path = watch_trash(monkeypatch), tmp_path / "MyDrive" / "out"
    write(path, "old", folder)
    write(path, "new", folder)
    with pytest.raises(ZeroDivisionError):
        write(path, "half", folder)
    assert [size for _, size in trash] == [0, 0]
    assert (path / "inner" / "file" if folder else path).read_text() == "new"
    assert list(path.parent.iterdir()) == [path]


def test_on_drive_the_old_version_comes_back_if_the_new_cannot_move_in(tmp_path, monkeypatch):
    path, replace = tmp_path / "MyDrive" / "out", Path.replace
    write(path, "old")
    monkeypatch.setattr(
        Path, "replace", lambda file, to: 1 / 0 if file.read_text() == "new" else replace(file, to)
    )
    with pytest.raises(ZeroDivisionError):
        write(path, "new")
    assert path.read_text() == "old"


@pytest.mark.skipif(os.name == "nt", reason="Windows replaces no file that is open")
@pytest.mark.parametrize("folder", [False, True])
def test_elsewhere_a_reader_keeps_the_old_version(tmp_path, folder):
    write(tmp_path / "out", "old", folder)
    with (tmp_path / ("out/inner/file" if folder else "out")).open() as reader:
        write(tmp_path / "out", "new", folder)
        assert reader.read() == "old"


def test_discarding_spares_what_is_linked_from_elsewhere(tmp_path):
    kept, folder = tmp_path / "kept", tmp_path / "folder"
    for each in kept, folder:
        each.mkdir()
    for name in "hard", "soft":
        (kept / name).write_text(name)
    (folder / "hard").hardlink_to(kept / "hard")
    (folder / "soft").symlink_to(kept / "soft")
    (folder / "all").symlink_to(kept)
    discard(folder)
    assert not folder.exists()
    assert [(kept / name).read_text() for name in ("hard", "soft")] == ["hard", "soft"]


KILLED = """
import os, pathlib, sys
from keras_seq2seq.atomic import atomic_path

with atomic_path(sys.argv[1]) as draft:
    draft.mkdir()
    (draft / "file").write_text("new")
    replace = pathlib.Path.replace
    pathlib.Path.replace = lambda file, to: os._exit(9) if file == draft else replace(file, to)
"""


@pytest.mark.skipif(os.name == "nt", reason="Windows locks no folder")
def test_the_next_writer_clears_up_after_a_kill_and_brings_the_old_version_back(tmp_path):
    write(tmp_path / "out", "old", folder=True)
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "out"]).returncode == 9
    assert [each.name.startswith(UNFINISHED) for each in tmp_path.iterdir()] == [True]
    write(tmp_path / "other", "text")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["other", "out"]
    assert (tmp_path / "out/inner/file").read_text() == "old"


@pytest.mark.skipif(os.name == "nt", reason="Windows locks no folder")
def test_a_live_writer_keeps_its_scratch_folder_and_another_machine_s_lasts_a_week(tmp_path):
    for name in "recent", "stale":
        (tmp_path / f"{UNFINISHED}{name}-elsewhere").mkdir()
    os.utime(tmp_path / f"{UNFINISHED}stale-elsewhere", (0, 0))
    with atomic_path(tmp_path / "slow") as draft:
        draft.write_text("slow")
        os.utime(draft.parent, (0, 0))
        write(tmp_path / "quick", "quick")
    left = sorted(each.name for each in tmp_path.iterdir())
    assert left == [f"{UNFINISHED}recent-elsewhere", "quick", "slow"]


@pytest.mark.parametrize(
    "fail",
    [Path.read_text, lambda draft: int(f"{draft}"), lambda draft: draft.replace(draft / "x")],
)
def test_an_error_names_the_user_s_file(tmp_path_factory, fail):
    path = tmp_path_factory.mktemp("a") / "out"
    with pytest.raises((OSError, ValueError)) as caught, atomic_path(path) as draft:
        fail(draft)
    assert str(path) in str(caught.value) and UNFINISHED not in str(caught.value)


@pytest.mark.skipif(os.name == "nt", reason="it needs modes and named pipes")
def test_a_private_file_stays_private_and_a_pipe_stays_a_pipe(tmp_path):
    (tmp_path / "private").touch(0o600)
    write(tmp_path / "private", "new")
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="a stream or a device"):
        write(tmp_path / "pipe", "new")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("in.keras", "which is an input"),
        ("soft.keras", "which is an input"),
        ("hard.keras", "which is an input"),
        ("run/../in.keras", "which is an input"),
        ("folder/model.keras", "which is an input"),
        ("run/model.keras", "belongs to a training run"),
        ("to-run.keras", "belongs to a training run"),
        ("notes.txt", "notes.txt, which is no .keras file"),
        ("to-notes.keras", "notes.txt, which is no .keras file"),
        ("notes.txt/new.keras", "notes.txt is a file"),
        ("locked.keras", "is read-only"),
        ("loop.keras", "leads to no place"),
        ("folder", "is a folder"),
    ],
)
def test_an_output_is_refused_before_the_work(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    for each in "in.keras", "folder/model.keras", "run/run.json", "notes.txt", "earlier.keras":
        write(each, "work")
    Path("locked.keras").touch(0o444)
    Path("hard.keras").hardlink_to("in.keras")
    links = {"soft": "in.keras", "to-run": "run/model.keras", "to-notes": "notes.txt"}
    for link, target in (links | {"loop": "loop.keras"}).items():
        Path(f"{link}.keras").symlink_to(target)
    before, inputs = set(tmp_path.rglob("*")), ["in.keras", "folder", "hf://a/b", None]
    with pytest.raises(InputError, match=message):
        output_file("--out", name, inputs, [".keras"])
    for fine in "earlier.keras", "run/small.keras", "new/folders/a.keras":
        assert output_file("--out", fine, inputs, [".keras"]) == Path(fine)
    assert set(tmp_path.rglob("*")) == before


def test_a_folder_that_cannot_be_written_is_found_before_the_work(tmp_path, monkeypatch):
    def refuse(path, *mode):  # modes would not stop root
        raise PermissionError(errno.EACCES, "Permission denied", path)

    monkeypatch.setattr(os, "mkdir", refuse)
    with pytest.raises(PermissionError) as caught:
        output_file("--out", tmp_path / "a" / "b.onnx", [])
    assert caught.value.filename == str(tmp_path / "a" / "b.onnx")


def test_a_run_that_starts_leaves_a_live_export_in_its_folder_alone(tmp_path):
    with atomic_path(tmp_path / "model.onnx") as draft:
        draft.write_text("whole")
        (tmp_path / ".unfinished-left").mkdir()
        folder = RunFolder(tmp_path)
        folder.lock()
        folder.unlock()
    assert (tmp_path / "model.onnx").read_text() == "whole"
    assert not any(tmp_path.glob(".unfinished-*"))
