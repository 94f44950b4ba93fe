import shutil

import keras
import numpy as np
import pytest

from keras_seq2seq.errors import Notice
from keras_seq2seq.training.checkpoints import Checkpoints
from keras_seq2seq.training.folder import RunFolder
from keras_seq2seq.training.progress import Progress
from tests.training.small_runs import fit, new_model, new_run, stored

FREEZERS = {
    "LoRA": lambda model: model.enable_lora(2),
    "a layer": lambda model: setattr(model.encoder, "trainable", False),
    "a weight": lambda model: setattr(model.target_embedding.table, "trainable", False),
}


def frozen_model(seed, how="LoRA"):
    keras.utils.set_random_seed(seed)
    model = new_model()
    FREEZERS[how](model)
    model.compile(keras.optimizers.Adam(0.02))
    model.optimizer.build(model.trainable_variables)
    return model


def save(folder, model, *steps):
    checkpoints = Checkpoints(RunFolder(folder), model)
    for step in steps:
        checkpoints.progress.step = step
        checkpoints.save()


def restore(folder, model, step):
    Checkpoints(RunFolder(folder), model).restore(Progress(step))


@pytest.mark.parametrize("how", FREEZERS)
def test_frozen_weights_are_stored_once_and_restored(tmp_path, how):
    model, other = frozen_model(0, how), frozen_model(1, how)
    save(tmp_path, model, 1)
    (path,) = tmp_path.glob("checkpoints/frozen-*")
    written = path.stat().st_ino, path.stat().st_mtime_ns
    save(tmp_path, model, 2, 3)
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == written

    frozen = stored(tmp_path, path.name)
    size = model.count_params() - sum(each.numpy().size for each in model.trainable_weights)
    size -= model.length_statistics.count_params()
    assert sum(each.size for each in frozen.values()) == size > 0
    assert not set(frozen) & set(stored(tmp_path, "step-000000003.npz"))
    restore(tmp_path, other, 3)
    np.testing.assert_equal(other.get_weights(), model.get_weights())


def test_frozen_weights_that_someone_changes_are_stored_anew(tmp_path):
    model = frozen_model(0)
    table = model.target_embedding.table
    values = {1: table.numpy(), 2: table.numpy() + 1}
    for step, value in values.items():
        table.assign(value)
        save(tmp_path, model, step)
    for step, value in values.items():
        restore(tmp_path, model, step)
        np.testing.assert_array_equal(table, value)
    save(tmp_path, model, 3)
    assert len(list(tmp_path.glob("checkpoints/frozen-*"))) == 1


@pytest.mark.parametrize("loss", ["missing", "damaged"])
def test_only_the_same_weights_replace_lost_ones(tmp_path, loss):
    model, other = frozen_model(0), frozen_model(1)
    save(tmp_path, model, 1)
    (path,) = tmp_path.glob("checkpoints/frozen-*")
    path.unlink() if loss == "missing" else path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(ValueError, match=f"{path.name} is {loss}.*Put it back"):
        restore(tmp_path, other, 1)
    with pytest.warns(Notice, match="written again"):
        restore(tmp_path, model, 1)
    restore(tmp_path, other, 1)
    np.testing.assert_equal(other.get_weights(), model.get_weights())


def test_a_lora_run_resumes_exactly_also_from_checkpoints_that_hold_everything(tmp_path):
    model = frozen_model(0)

    def train(name, epochs):
        fit(new_run(tmp_path / name, model, valid=None, hold_out=0), model, epochs)
        return stored(tmp_path / name, f"step-{4 * epochs:09}.npz")

    train("shared", 1)
    whole = shutil.copytree(tmp_path / "shared", tmp_path / "whole") / "checkpoints"
    (frozen,) = whole.glob("frozen-*")
    record = b'{"format_version": 1, "step": 4, "history": [], "best": []}'
    with np.load(frozen) as file:
        arrays = stored(whole.parent, "step-000000004.npz") | dict(file)
    shutil.rmtree(whole)
    whole.mkdir()
    np.savez(whole / "step-000000004.npz", progress=record, **arrays)

    expected = train("shared", 2)
    model.set_weights([0 * each for each in model.get_weights()])
    np.testing.assert_equal(train("whole", 2), expected)
