import json
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file, save_file

import keras_seq2seq as ks
from keras_seq2seq.cli import main
from keras_seq2seq.errors import Notice
from keras_seq2seq.exporting.onnx import export as onnx_file
from keras_seq2seq.models.interface import manifest_of
from tests.basics import ROOT, run_python, slow
from tests.doc_examples import run_examples
from tests.helpers import assert_exports_agree
from tests.pretrained.cases import AWKWARD, JOBS, PAIRS, TEXTS
from tests.text_graph.kit import encoder_in_onnx

AS_THEIRS = {"allow_unknown": True, "split_sentences": False, "protect": False, "repair": False}


def expected(reference, case, name):
    return json.loads((reference / case / f"{name}.json").read_text())


@pytest.fixture(scope="module")
def models(reference):
    return {
        case: ks.from_pretrained(job.get("checkpoint", reference / case))
        for case, job in JOBS.items()
    }


@pytest.mark.parametrize("case", JOBS)
def test_ids_and_logits_are_those_of_transformers(reference, models, case):
    model, texts = models[case], JOBS[case]["tokenize"]
    assert [model.tokenizer.encode(text) for text in texts] == expected(reference, case, "ids")
    graph = encoder_in_onnx(model.tokenizer)
    assert graph(texts) == expected(reference, case, "ids")

    batch = np.load(reference / case / "logits.npz")
    real = batch["target"] != model.tokenizer.pad_id
    targets = [model.tokenizer.encode(target, "target") for _, target in PAIRS]
    assert batch["target"][real].tolist() == [i for ids in targets for i in ids]
    ours, theirs = np.array(model([batch["source"], batch["target"]]))[real], batch["logits"][real]
    assert np.abs(ours - theirs).max() < 1e-4 * np.abs(theirs).max()


@pytest.mark.parametrize("case", ["gated-t5", "bart", "marian"])
def test_a_checkpoint_s_own_settings_give_the_outputs_of_transformers(reference, models, case):
    results = models[case].search(TEXTS, **AS_THEIRS)
    for result, theirs in zip(results, expected(reference, case, "outputs"), strict=True):
        ours, lead = result.hypotheses[0], 2 if case == "bart" else 1
        assert ours.ids == theirs["ids"][lead:][: len(ours.ids)]
        assert ours.text.strip() == theirs["text"].strip()


def test_t5_translates_like_transformers_with_a_stored_prefix(reference, tmp_path, capsys):
    model, sources = tmp_path / "t5.keras", tmp_path / "sources.jsonl"
    flags = ["--prefix", "translate English to German: ", "--beam-size", "4", "--out", str(model)]
    assert main(["import", "google-t5/t5-small", *flags]) == 0
    sources.write_text(
        "".join(json.dumps({"en": t.replace(" ", "\n")}) + "\n" for t in [*TEXTS, ""])
    )
    as_theirs = ["--allow-unknown", "--no-split-sentences", "--no-protect", "--no-repair"]
    assert main(["generate", str(model), str(sources), "--source", "en", *as_theirs]) == 0
    theirs = [each["text"] for each in expected(reference, "t5-small", "outputs")]
    assert capsys.readouterr().out.splitlines()[1:] == [*theirs, ""]
    assert theirs[0] == "Das Haus ist klein."


@pytest.mark.slow
@pytest.mark.parametrize("case", ["bart", "gated-t5", "marian"])
def test_both_exports_take_and_return_text(models, case, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_file, "_LARGEST_FILE", 0)  # as for a model of over 2 GB
    (tmp_path / "model.onnx.0123456789ab.data").write_bytes(b"of an earlier export")
    texts = [*TEXTS, *AWKWARD, " "]
    _, saved_model = assert_exports_agree(models[case], texts, tmp_path, text=True)
    served = [text.decode() for text in saved_model.serve({"text": texts})["text"]]
    assert served == [result.hypotheses[0].text for result in models[case].search(texts)]

    (data,) = tmp_path.glob("*.data")
    assert data.stat().st_size > 3 * models[case].count_params()
    onnx.checker.check_model(tmp_path / "model.onnx")


def test_attention_without_a_target_has_the_forced_first_token(models):
    model = models["bart"]
    ids = [0, *model.search(TEXTS[:1])[0].hypotheses[0].ids, 2]
    np.testing.assert_array_equal(model.attention(TEXTS[0]), model.attention(TEXTS[0], ids))


def test_unknown_characters_are_reported_and_can_be_added(models):
    model, pairs = models["gated-t5"], [("a {b}", "猫 {b}猫")]
    with pytest.warns(Notice, match="cannot spell .*猫.*--add-characters.*model = model.with_char"):
        ks.make_dataset(pairs, model.tokenizer)
    assert model.tokenizer.unknown_characters(pairs) == ["{", "}", "猫"]
    larger = model.with_characters("{}猫")
    assert larger.tokenizer.decode(larger.tokenizer.encode(pairs[0][1])) == pairs[0][1]
    ids = np.array([model.tokenizer.encode(TEXTS[0])])
    assert ids.tolist() == [larger.tokenizer.encode(TEXTS[0])]
    np.testing.assert_allclose(larger([ids, ids])[..., :-3], model([ids, ids]), atol=1e-5)


@pytest.mark.filterwarnings("ignore:Outputs")
@pytest.mark.slow
def test_the_examples_of_the_docs(reference):
    smaller = {"google-t5/t5-small": (reference / "gated-t5").as_posix()}
    model = run_examples("docs/pretrained.md", smaller, ks=ks, pairs=[("Apples", "Äpfel")])["model"]
    assert model.tokenizer.decode(model.tokenizer.encode("Äpfel", "target")) == "Äpfel"
    assert any(each.name == "lora_kernel_b" and np.any(each) for each in model.trainable_weights)


@pytest.mark.slow
def test_lora_resumes_keeps_learning_and_is_merged(reference, tmp_path, capsys):
    data, run = tmp_path / "pairs.tsv", tmp_path / "run"
    data.write_text("".join(f"{source}\t{target} €\n" for source, target in PAIRS[:3]), "utf-8")
    command = ["train", data, "--valid", data, "--from", reference / "marian", "--out", run]
    command += ["--lora", 2, "--monitor", "val_loss", "--learning-rate", 0.02]
    factors = []
    for steps in (10, 20):
        assert main([*map(str, command), "--steps", str(steps)]) == 0
        with np.load(run / "checkpoints" / f"step-{steps:09}.npz") as checkpoint:
            factors.append({name: checkpoint[f"model.{name}.0"] for name in ("a", "b")})
    assert "Resuming from step 10." in capsys.readouterr().err
    first, second = factors
    (frozen,) = run.glob("checkpoints/frozen-*.npz")  # named by its contents, which never changed
    with np.load(frozen) as weights:
        kernel = weights["model.kernel.0"]
    assert np.abs(second["b"] - first["b"]).max() > 0.01 < np.abs(second["a"] - first["a"]).max()

    model = ks.load_model(run)
    query = model.encoder.blocks[0].self_attention.query_dense
    merged = kernel + 4 * second["a"] @ second["b"]
    assert not query.lora_enabled and all(each.trainable for each in query.weights)
    np.testing.assert_allclose(query.kernel, merged, atol=1e-6)
    assert "€" in model.tokenizer.tokens([model.tokenizer.vocab_size - 1])


@pytest.mark.slow
def test_a_bare_compile_is_gentle_and_an_export_merges_lora(reference, tmp_path):
    model = ks.from_pretrained(reference / "marian")
    assert model.default_schedule().peak == 1e-4
    size, before = model.count_params(), model.score(PAIRS[:1])
    model.enable_lora(2)
    assert {each.name for each in model.trainable_weights} == {"lora_kernel_a", "lora_kernel_b"}
    for weight in model.trainable_weights:
        weight.assign(np.random.default_rng(0).normal(0, 0.1, weight.shape))
    ks.export_onnx(model, tmp_path / "model.onnx", text=False)
    after = ks.OnnxGenerator(tmp_path / "model.onnx").score(PAIRS[:1])
    assert model.score(PAIRS[:1]) == pytest.approx(after, abs=1e-4) != before
    stored = onnx.load(tmp_path / "model.onnx").graph.initializer
    assert sum(np.prod(each.dims) for each in stored if each.name.startswith("weight_")) < size


def edit_weights(folder, edit):
    tensors = {}
    for path in folder.glob("*.safetensors*"):
        tensors |= load_file(path) if path.suffix == ".safetensors" else {}
        path.unlink()
    edit(tensors)
    if tensors:
        save_file(tensors, folder / "model.safetensors")


def edit_config(folder, file="config.json", **changes):
    config = json.loads((folder / file).read_text())
    (folder / file).write_text(json.dumps(config | changes))


@pytest.mark.filterwarnings("error::keras_seq2seq.errors.Notice")
@pytest.mark.parametrize("case", ["renormalized", *slow("start-0", "own-start")])
def test_unusual_settings_give_the_outputs_of_transformers(reference, case):
    model = ks.from_pretrained(reference / case)
    results = model.search(TEXTS, **AS_THEIRS)
    for result, theirs in zip(results, expected(reference, case, "outputs"), strict=True):
        ours = result.hypotheses[0]
        assert ours.text.strip() == theirs["text"].strip()
        if case != "own-start":  # there the end is forced, and so costs nothing
            assert ours.score == pytest.approx(theirs["score"], abs=1e-4)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"renormalize_logits": True}, "renormalize_logits"),  # it bans repeats too
        ({"guidance_scale": 2, "num_beam_groups": 1, "min_p": 0.1}, "guidance_scale"),
        ({"do_sample": True, "typical_p": 1.0, "min_p": 0.1}, "min_p, num_beams"),
        ({"eos_token_id": [0, 5], "forced_eos_token_id": 5}, "eos_token_id, forced_eos_token_id"),
        ({"bad_words_ids": [[0], [5, 6]]}, "bad words of several tokens"),
    ],
)
def test_a_setting_that_is_not_followed_is_named(reference, tmp_path, settings, named):
    folder = shutil.copytree(reference / "marian", tmp_path / "marian")
    edit_config(folder, "generation_config.json", **settings)
    with pytest.warns(Notice, match=f"settings for {named}\\. "):
        model = ks.from_pretrained(folder)
    assert model.tokenizer.eos_id not in manifest_of(model).defaults.suppress_tokens


def test_any_family_can_force_a_first_token(reference, tmp_path):
    folder = shutil.copytree(reference / "marian", tmp_path / "marian")
    edit_config(folder, "generation_config.json", forced_bos_token_id=23)
    with pytest.warns(Notice, match="forces '.+' to start every output"):
        assert ks.from_pretrained(folder).tokenizer.encode("Das", "target")[0] == 23


def test_a_stale_output_layer_is_left_out_unless_the_config_unties_it(reference, tmp_path):
    folder = shutil.copytree(reference / "marian", tmp_path / "marian")
    edit_weights(folder, lambda t: t.update({"lm_head.weight": 1 - t["model.shared.weight"]}))
    batch = np.load(folder / "logits.npz")
    real = batch["target"] != json.loads((folder / "config.json").read_text())["pad_token_id"]

    def error():
        logits = np.array(ks.from_pretrained(folder)([batch["source"], batch["target"]]))
        return np.abs(logits - batch["logits"])[real].max()

    with pytest.warns(Notice, match="lm_head.weight is left out"):
        assert error() < 1e-3
    edit_config(folder, tie_word_embeddings=False)
    assert error() > 1


def test_a_language_must_be_one_of_the_checkpoint_s(reference):
    tokenizer = ks.from_pretrained(reference / "marian", prefix=">>deu<< ").tokenizer
    assert tokenizer.encode("The house") == expected(reference, "marian", "ids")[-2]
    with pytest.raises(ValueError, match=r"no language token >>de<<\. It has >>deu<<"):
        ks.from_pretrained(reference / "marian", prefix=">>de<<")
    with pytest.raises(ValueError, match=r"no language token <2de>\. It has none"):
        ks.from_pretrained(reference / "gated-t5", prefix="<2de>")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: edit_config(f, model_type="gpt2"), "type 'gpt2'. Choose one of type t5"),
        (lambda f: edit_config(f, encoder_ffn_dim=9), r"fc1.weight is \(16, 24\), not \(16, 9\)"),
        (lambda f: edit_config(f, decoder_layers=1), "left-over weights: decoder.layers.1"),
        (
            lambda f: edit_weights(f, lambda t: t.pop("model.encoder.layers.0.fc2.bias")),
            "lacks.*fc2",
        ),
        (lambda f: edit_weights(f, dict.clear), "no model.safetensors or pytorch_model.bin"),
        (lambda f: next(f.glob("*.safetensors")).write_bytes(b"cut"), "is damaged"),
        (lambda f: edit_weights(f, lambda t: t["model.shared.weight"][20:].fill(0)), "of zeros"),
        (lambda f: (f / "source.spm").unlink(), "has no source.spm"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(reference, tmp_path, damage, message):
    folder = shutil.copytree(reference / "marian", tmp_path / "marian")
    damage(folder)
    with pytest.raises(ValueError, match=message):
        ks.from_pretrained(folder)


def test_pickled_checkpoints_give_the_weights_of_their_safetensors(reference, models, tmp_path):
    cases = ["marian", "bart", "gated-t5"]
    folders = [shutil.copytree(reference / case, tmp_path / case) for case in cases]
    script = ROOT / "tests" / "pretrained" / "torch_files.py"
    subprocess.run([ROOT / ".venv-reference/bin/python", script, *folders], check=True)
    for case, folder in zip(cases, folders, strict=True):
        assert not list(folder.glob("*safetensors*"))
        weights = ks.from_pretrained(folder).get_weights()
        for ours, theirs in zip(weights, models[case].get_weights(), strict=True):
            np.testing.assert_array_equal(ours, theirs)


def test_without_a_network_the_message_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    script = (
        "from keras_seq2seq.pretrained.checkpoint import Checkpoint\n"
        "try: Checkpoint('google-t5/t5-small', None)\n"
        "except ValueError as error: print(error)"
    )
    assert "download it elsewhere and give its folder" in run_python("-c", script)
