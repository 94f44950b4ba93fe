"""pytorch_model.bin. The samples are PyTorch's own work; torch_files.py says what is in them."""

import json
import pickle
import random
import shutil
import sys
import tracemalloc
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from keras_seq2seq.errors import InputError
from keras_seq2seq.pretrained.checkpoint import Checkpoint
from keras_seq2seq.pretrained.torch_file import TorchFile

SAMPLES = Path(__file__).parents[1] / "samples" / "pytorch"
NUMBERS = np.arange(24.0).reshape(4, 6)
FLOATS = ["float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]
EXPECTED = {
    "whole": NUMBERS,
    "tied": NUMBERS,
    "transposed": NUMBERS.T,
    "part": NUMBERS[1:, 2::3],
    "repeated": NUMBERS[[2, 2]],
    "scalar": NUMBERS[3, 1],
    "empty": np.zeros([0, 3]),
    "parameter": NUMBERS[:2] / 2,
    "ids": np.arange(5.0),
    **dict.fromkeys(FLOATS, NUMBERS[0, 1:] / -4),
}
LEGACY = (SAMPLES / "legacy.bin").read_bytes()


@pytest.fixture
def weights(tmp_path):
    """The place of the weights in a checkpoint's folder."""
    (tmp_path / "config.json").write_text("{}")
    return tmp_path / "pytorch_model.bin"


def read(weights):
    checkpoint = Checkpoint(str(weights.parent), None)
    return {name: checkpoint.tensor(name) for name in checkpoint.tensors}


def write_zip(path, pickled=None, changes=(), compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(SAMPLES / "zip.bin") as old:
        files = {name: old.read(name) for name in old.namelist()}
    files |= {"zip/data.pkl": pickled or files["zip/data.pkl"], **dict(changes)}
    with zipfile.ZipFile(path, "w", compression) as new:
        for name, content in files.items():
            new.writestr(name, content)


@pytest.mark.parametrize("sample", ["zip.bin", "legacy.bin", "protocol-4.bin"])
def test_every_type_and_view_has_pytorch_s_numbers(weights, sample):
    shutil.copy(SAMPLES / sample, weights)
    tensors = read(weights)
    assert list(tensors) == list(EXPECTED)
    for name, expected in EXPECTED.items():
        np.testing.assert_array_equal(tensors[name], np.float32(expected), strict=True)
    assert [TorchFile(weights).get_tensor(name).dtype.name for name in FLOATS] == FLOATS


def test_safetensors_win_even_in_shards(weights):
    weights.write_bytes(b"never opened")
    save_file({"a": np.ones(2)}, weights.with_name("shard.safetensors"))
    index = {"weight_map": {"a": "shard.safetensors"}}
    weights.with_name("model.safetensors.index.json").write_text(json.dumps(index))
    assert list(read(weights)) == ["a"]


CALLS = []


def canary():
    CALLS.append("called")


class CallsTheCanary:
    def __reduce__(self):
        return canary, ()


@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize("layout", ["zip", "legacy", "bare"])
def test_another_callable_is_refused_by_name_and_not_called(weights, layout, protocol):
    pickled = pickle.dumps({"weight": CallsTheCanary()}, protocol)
    if layout == "zip":
        write_zip(weights, pickled)
    else:
        before = LEGACY[: LEGACY.index(b"\x80\x02ccollections")] if layout == "legacy" else b""
        weights.write_bytes(before + pickled)
    with pytest.raises(InputError, match=r"pytorch_model.bin names \S*test_torch_file.canary, "):
        read(weights)
    assert not CALLS
    pickle.loads(pickled)
    assert CALLS.pop() == "called"  # so the file would have called it


def test_a_named_module_is_not_imported(weights, monkeypatch):
    weights.with_name("canary_module.py").write_text("def sing(): pass")
    monkeypatch.syspath_prepend(weights.parent)
    write_zip(weights, b"\x80\x02ccanary_module\nsing\n)R.")
    with pytest.raises(InputError, match="names canary_module.sing"):
        read(weights)
    assert "canary_module" not in sys.modules


def test_a_whole_pickled_model_is_refused_with_advice():
    with pytest.raises(InputError, match=r"names torch.nn.modules.linear.Linear.*state_dict\(\)"):
        TorchFile(SAMPLES / "module.bin")


@pytest.mark.parametrize("sample", ["zip.bin", "legacy.bin"])
def test_a_file_that_is_cut_anywhere_is_refused_on_opening(weights, sample):
    whole = (SAMPLES / sample).read_bytes()
    for length in [*range(0, len(whole), 13), len(whole) - 1]:
        weights.write_bytes(whole[:length])
        with pytest.raises(InputError, match="pytorch_model.bin (is cut short|names)"):
            TorchFile(weights)


@pytest.mark.parametrize("sample", ["zip.bin", "legacy.bin"])
def test_a_changed_byte_gives_numbers_or_our_error(weights, sample):
    whole, chance = (SAMPLES / sample).read_bytes(), random.Random(0)
    refused = 300
    for _ in range(300):
        changed = bytearray(whole)
        changed[chance.randrange(len(whole))] = chance.randrange(256)
        weights.write_bytes(changed)
        with suppress(InputError), np.errstate(all="ignore"):
            read(weights)
            refused -= 1
    assert refused > 50


def one_tensor(offset=0, shape=(4, 6), strides=(6, 1), count=24, key="0"):
    """The pickle of a view of the sample's first storage."""

    def plain(*values):
        return b"".join(pickle.dumps(each, 2)[2:-1] for each in values)

    storage = b"(%bctorch\nFloatStorage\n%btQ" % (plain("storage"), plain(key, "cpu", count))
    arguments = storage + plain(offset, shape, strides, False, {})
    return b"\x80\x02}%bctorch._utils\n_rebuild_tensor_v2\n(%btRs." % (plain("w"), arguments)


@pytest.mark.parametrize(
    ("pickled", "cause"),
    [
        (one_tensor(offset=1), "w reach past its storage"),
        (one_tensor(strides=(7, 1)), "w reach past its storage"),
        (one_tensor(shape=(10**6, 10**6)), "w reach past its storage"),
        (one_tensor(shape=(10**6, 10**6), strides=(0, 0)), "w is larger than the whole file"),
        (one_tensor(strides=(-6, 1)), "not a number from 0 up"),
        (one_tensor(strides=(1,)), "2 sizes and 1 strides"),
        (one_tensor(count=10**12), "numbers of w are not all there"),
        (one_tensor(key="absent"), "numbers of w are not all there"),
        (pickle.dumps({"epoch": 3}, 2), "entry 'epoch' is not a tensor"),
        (pickle.dumps([1, 2], 2), "no tensors by name"),
        (b"\x80\x02X\xff\xff\xff\x7fshort.", "expected 2147483647 bytes"),
        (b"\x80\x02Nr\xff\xff\xff\x7f.", "no tensors by name"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_wrong_sizes_are_refused_without_a_large_allocation(weights, pickled, cause):
    write_zip(weights, pickled)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"pytorch_model.bin is .*{cause}"):
            TorchFile(weights)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_only_the_wanted_part_of_a_storage_is_read(weights):
    count = 2_000_000
    storage = {"zip/data/0": np.arange(count, dtype="<f4").tobytes()}
    write_zip(weights, one_tensor(offset=count - 24, count=count), storage)
    tracemalloc.start()
    try:
        np.testing.assert_array_equal(read(weights)["w"], NUMBERS + count - 24)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: path.write_text("<!DOCTYPE html>\x1b[2J"), r"starts with b'<!DOC.*\\x1b"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"), "lfs pull"),
        (lambda path: shutil.copy(SAMPLES.parent / "format-1/model.keras", path), "without data"),
        (lambda path: write_zip(path, compression=zipfile.ZIP_DEFLATED), "is compressed"),
        (lambda path: write_zip(path, changes={"zip/byteorder": b"big"}), "not little-endian"),
    ],
)
def test_a_foreign_file_is_named_with_the_cause(weights, write, cause):
    write(weights)
    with pytest.raises(InputError, match=f"pytorch_model.bin is .*{cause}"):
        read(weights)


def read_soundly(folder):
    checkpoint = Checkpoint(str(folder), None)
    return {name: checkpoint.sound_tensor(name) for name in checkpoint.tensors}


@pytest.mark.parametrize("lost", [(0.5, 1), (0.97, 1), (0.2, 0.23), (0.6, 0.63)])
@pytest.mark.parametrize("layout", ["whole", "shard", "zip"])
def test_bytes_that_a_download_left_as_zeros_are_found(weights, layout, lost):
    numbers = np.random.default_rng(0).normal(size=(2, 500, 64)).astype("float32")
    if layout == "zip":
        pickled = one_tensor(shape=(1000, 64), strides=(64, 1), count=numbers.size)
        pickled = pickled.replace(b"\x01\x00\x00\x00w", b"\x08\x00\x00\x00a.weight")
        write_zip(path := weights, pickled, {"zip/data/0": numbers.tobytes()})
    else:
        path = weights.with_name("model.safetensors" if layout == "whole" else "2.safetensors")
        save_file({"a.weight": numbers[0], "b.weight": numbers[1]}, path)
        index = {"weight_map": {"a.weight": path.name, "b.weight": path.name}}
        weights.with_name("model.safetensors.index.json").write_text(json.dumps(index))
    assert "a.weight" in read_soundly(weights.parent)
    octets = np.fromfile(path, np.uint8)
    octets[slice(*(int(share * len(octets)) for share in lost))] = 0
    octets.tofile(path)
    with pytest.raises(InputError, match=rf"{path.name} is (cut short, )?damaged"):
        read_soundly(weights.parent)


def test_the_zeros_of_a_sound_model_pass_and_nan_does_not(weights):
    weights.with_name("config.json").write_text('{"vocab_size": 100}')
    table, pruned = np.ones((100, 8)), np.ones((32, 32))
    table[[1, *range(92, 100)]] = 0  # padding, and spare tokens
    pruned[8:24] = pruned[:, 24:] = 0
    tensors = {"table.weight": table, "pruned.weight": pruned, "pruned.bias": np.zeros(32)}
    tensors["final_logits_bias"] = np.zeros((1, 100))
    save_file(tensors, weights.with_name("model.safetensors"))
    assert len(read_soundly(weights.parent)) == 4
    table[5, 5] = np.nan
    save_file(tensors, weights.with_name("model.safetensors"))
    with pytest.raises(InputError, match="table.weight holds NaN"):
        read_soundly(weights.parent)
