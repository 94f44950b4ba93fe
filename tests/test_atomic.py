import os
from pathlib import Path

import pytest

from keras_seq2seq.atomic import atomic_path, discard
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
