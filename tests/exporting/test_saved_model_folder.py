"""Exporting a SavedModel over an earlier one."""

import shutil

import pytest

import keras_seq2seq as ks
from keras_seq2seq.errors import Notice
from keras_seq2seq.exporting.saved_model.folder import (
    WARMUP_FILE,
    check_replaceable,
    keep_users_files,
)
from tests.basics import released_saved_model
from tests.helpers import small_transformer

OWN = ["assets.extra/notes.txt", "assets/lists/names.txt", "variables/.keep"]


@pytest.fixture
def earlier(tmp_path):
    return released_saved_model(tmp_path)


def contents(folder):
    files = filter(lambda each: each.is_file(), folder.rglob("*"))
    return {each.relative_to(folder).as_posix(): each.read_bytes() for each in files}


def test_the_user_s_files_stay_and_the_earlier_export_s_go(earlier):
    before = contents(earlier)
    for name in OWN:
        (earlier / name).parent.mkdir(parents=True, exist_ok=True)
        (earlier / name).write_text(name)
    ks.export_saved_model(small_transformer(stack={"num_layers": 1}), earlier)
    after = contents(earlier)
    assert [after.pop(name).decode() for name in OWN] == OWN
    assert after.keys() >= before.keys() and not after.items() & before.items()


def test_the_user_s_warm_up_requests_stay(earlier, tmp_path):
    draft = shutil.copytree(earlier, tmp_path / "draft")
    own = (earlier / WARMUP_FILE).read_bytes() * 2
    (earlier / WARMUP_FILE).write_bytes(own)
    with pytest.warns(Notice, match="Your own .* is kept"):
        keep_users_files(earlier, draft)
    assert (draft / WARMUP_FILE).read_bytes() == own


def test_another_subfolder_is_not_replaced(earlier):
    (earlier / "logs").mkdir()
    with pytest.raises(ValueError, match="holds logs, which the export would delete"):
        check_replaceable(earlier)
