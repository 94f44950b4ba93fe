import keras_seq2seq as ks
from tests.helpers import small_transformer
from tests.text.vocabularies import DATA, whole


def test_trim(run, tmp_path):
    model = small_transformer(tokenizer=whole("bpe"))
    model.save(tmp_path / "whole.keras")
    rows = [f"{n};{target};{source}" for n, (source, target) in enumerate(DATA)]
    (tmp_path / "data.csv").write_text("\r\n".join(["id;de;en", *rows]), "utf-8-sig")
    command = "trim", tmp_path / "whole.keras", tmp_path / "data.csv", "--source", "en"
    status, out, err = run(*command, "--target", "de", "--out", tmp_path / "small")
    assert (status, out) == (0, f"{tmp_path / 'small/model.keras'}\n")

    tokens = ks.load_model(tmp_path / "small").tokenizer.vocab_size
    assert tokens == model.trimmed(DATA).tokenizer.vocab_size
    assert f"Trimmed to {tokens} of 700 tokens, for 2 pairs. Scripts: Latin." in err
    weights = [
        *model.trainable_weights,
        model.encoder.positions.locality,
        model.decoder.positions.locality,
    ]
    parameters = sum(weight.numpy().size for weight in weights)
    assert f"{parameters - 16 * (700 - tokens):,} of {parameters:,} parameters" in err
