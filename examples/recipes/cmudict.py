"""CMUdict, spelling to phonemes, with a small Transformer.

    python examples/recipes/cmudict.py DATA --out runs/cmudict

DATA holds train.dic, dev.dic and test.dic, with a word, two spaces and its phonemes on each line.
docs/results.md says where to get them. The same command again resumes.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")  # TensorFlow keeps its working memory

import keras  # noqa: E402

import keras_seq2seq as ks  # noqa: E402

HALF = dict(hidden_dim=128, num_heads=8, intermediate_dim=384, positions="local", dropout=0.1)
LENGTH_PENALTIES = (0.0, 0.5, 1.0)


def train(pairs, valid, folder, epochs, seed):
    keras.utils.set_random_seed(seed)
    tokenizer = ks.Tokenizer.train(pairs, source_tokens="char", target_tokens="word")
    halves = ks.TransformerEncoder(4, **HALF), ks.TransformerDecoder(3, **HALF)
    model = ks.Seq2Seq(*halves, tokenizer)
    batches = dict(batch_tokens=4096, seed=seed)
    ranking = dict(monitor="val_exact_match", validation_freq=6)
    run = ks.Run(folder, model, pairs, valid, **ranking, **batches)
    steps = epochs * len(run.dataset)
    warmup = steps // 40
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup, alpha=0.02, warmup_target=4e-3, warmup_steps=warmup
    )
    optimizer = keras.optimizers.Muon(
        rate,
        rms_rate=0.3,
        adam_beta_2=0.98,
        weight_decay=0.15,
        adam_weight_decay=0.15,
        global_clipnorm=1.0,
        use_ema=True,
        ema_momentum=min(0.998, steps / (steps + 10)),
    )
    optimizer.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    model.compile(optimizer, jit_compile=True)
    model.fit(
        run.dataset,
        initial_epoch=run.initial_epoch,
        epochs=epochs,
        callbacks=[run.callback],
        verbose=2,
    )
    return model


def word_errors(model, pairs, **options):
    """In percent, for words with one pronunciation each."""
    outputs = model.generate([word for word, _ in pairs], batch_size=256, **options)
    wrong = sum(output != right for output, (_, right) in zip(outputs, pairs, strict=True))
    return 100 * wrong / len(pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/cmudict"))
    parser.add_argument("--epochs", type=int, default=36)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    pairs = ks.read_pairs(args.data / "train.dic", delimiter="  ")
    seen = {word for word, _ in pairs}  # the split has 721 of them in dev.dic too
    valid = [p for p in ks.read_pairs(args.data / "dev.dic", delimiter="  ") if p[0] not in seen]

    model = train(pairs, valid, args.out, args.epochs, args.seed)
    print(f"parameters: {sum(weight.numpy().size for weight in model.trainable_weights):,}")

    errors = {x: word_errors(model, valid, beam_size=5, length_penalty=x) for x in LENGTH_PENALTIES}
    best = min(errors, key=errors.get)
    print(f"validation: {errors[best]:.2f}% word errors with length_penalty {best}", flush=True)
    ks.export_onnx(model, args.out / "model.onnx", beam_size=5, length_penalty=best)

    # `evaluate` takes all of a word's pronunciations as references.
    evaluate = [sys.executable, "-m", "keras_seq2seq", "evaluate", args.out / "model.onnx"]
    metrics = ["--metrics", "word_error_rate", "token_error_rate"]
    subprocess.run([*evaluate, args.data / "test.dic", "--delimiter", "  ", *metrics], check=True)


if __name__ == "__main__":
    main()
