"""Multi30k, English to German, with a Transformer no larger than Wu et al.'s (2021) tiny one.

    python examples/recipes/multi30k.py DATA --out runs/multi30k

DATA holds train, val and test2016, each as .en and .de, lower-cased and tokenised.
docs/results.md says where to get them. The same command again resumes.
"""

import argparse
import os
from pathlib import Path

os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")  # TensorFlow keeps its working memory

import keras  # noqa: E402
import sacrebleu  # noqa: E402

import keras_seq2seq as ks  # noqa: E402

SIZE = dict(num_layers=4, hidden_dim=128, num_heads=4, intermediate_dim=256)
LENGTH_PENALTIES = (0.6, 1.0, 1.4, 1.8)


def train(pairs, valid, folder, epochs, seed):
    keras.utils.set_random_seed(seed)
    tokenizer = ks.Tokenizer.train(pairs, vocab_size=5000)
    half = dict(SIZE, positions="local", dropout=0.25)
    model = ks.Seq2Seq(ks.TransformerEncoder(**half), ks.TransformerDecoder(**half), tokenizer)
    batches = dict(batch_tokens=4096, subword_sampling=0.1, seed=seed)
    run = ks.Run(folder, model, pairs, valid, monitor="val_bleu", validation_freq=4, **batches)
    steps = epochs * len(run.dataset)
    warmup = steps // 40
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup, alpha=0.05, warmup_target=7e-3, warmup_steps=warmup
    )
    optimizer = keras.optimizers.Muon(
        rate,
        rms_rate=0.3,
        adam_beta_2=0.98,
        weight_decay=0.1,
        adam_weight_decay=0.1,
        global_clipnorm=1.0,
        use_ema=True,
        ema_momentum=0.998,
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


def bleu(generator, pairs, **options):
    sources, references = zip(*pairs, strict=True)
    outputs = generator.generate(sources, **options)
    return sacrebleu.corpus_bleu(outputs, [references], tokenize="none", force=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/multi30k"))
    parser.add_argument("--epochs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    pairs, valid, test = (
        ks.read_pairs(args.data / f"{name}.en", args.data / f"{name}.de")
        for name in ("train", "val", "test2016")
    )

    model = train(pairs, valid, args.out, args.epochs, args.seed)
    print(f"parameters: {sum(weight.numpy().size for weight in model.trainable_weights):,}")

    scores = {x: bleu(model, valid, beam_size=5, length_penalty=x).score for x in LENGTH_PENALTIES}
    best = max(scores, key=scores.get)
    print(f"validation: BLEU = {scores[best]:.2f} with length_penalty {best}")
    ks.export_onnx(model, args.out / "model.onnx", beam_size=5, length_penalty=best)
    print(f"test: {bleu(ks.OnnxGenerator(args.out / 'model.onnx'), test)}")


if __name__ == "__main__":
    main()
