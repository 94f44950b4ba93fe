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

SIZE = dict(num_layers=4, hidden_dim=128, num_heads=4, intermediate_dim=512)
FIRST_STAGE = dict(peak=6e-3, dropout=0.25, subword_sampling=0.05)
# It is short and has little noise, so that the model meets text as it will when it generates.
LAST_STAGE = dict(peak=6e-4, dropout=0.15, subword_sampling=0.0, epochs=2)
SEARCH = dict(beam_size=5, early_stopping=1)  # it ends once five outputs have, as fairseq's does
SEARCH |= dict(split_sentences=False, protect=False, repair=False)  # the model alone, as published
LENGTH_PENALTIES = (0.6, 0.8, 1.0, 1.2, 1.4, 1.7, 2.0)


def muon(peak, steps):
    warmup = steps // 40
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup, alpha=0.05, warmup_target=peak, warmup_steps=warmup
    )
    optimizer = keras.optimizers.Muon(
        rate,
        rms_rate=0.3,
        adam_beta_2=0.98,
        weight_decay=0.1,
        adam_weight_decay=0.1,
        global_clipnorm=1.0,
        use_ema=True,
        ema_momentum=min(0.998, steps / (steps + 10)),
    )
    optimizer.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    return optimizer


def train(folder, tokenizer, pairs, valid, weights, seed, epochs, peak, dropout, subword_sampling):
    keras.utils.set_random_seed(seed)
    half = dict(SIZE, positions="local", dropout=dropout)
    model = ks.Seq2Seq(ks.TransformerEncoder(**half), ks.TransformerDecoder(**half), tokenizer)
    if weights:
        model.set_weights(weights)
    batches = dict(batch_tokens=4096, subword_sampling=subword_sampling, seed=seed)
    ranking = dict(monitor="val_bleu", validation_freq=min(4, epochs))
    run = ks.Run(folder, model, pairs, valid, learn_copying=False, **batches, **ranking)
    model.compile(muon(peak, epochs * len(run.dataset)), jit_compile=True)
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
    parser.add_argument("--epochs", type=int, default=32, help="of the first stage")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    pairs, valid, test = (
        ks.read_pairs(args.data / f"{name}.en", args.data / f"{name}.de")
        for name in ("train", "val", "test2016")
    )

    data = ks.Tokenizer.train(pairs, vocab_size=5000), pairs, valid
    model = train(args.out, *data, None, args.seed, args.epochs, **FIRST_STAGE)
    folder = args.out / f"after-{args.epochs}-epochs"  # a longer run gets a last stage of its own
    model = train(folder, *data, model.get_weights(), args.seed + 1, **LAST_STAGE)
    print(f"parameters: {sum(weight.numpy().size for weight in model.trainable_weights):,}")

    # The penalty that gives the references' length. The one with the best BLEU follows its noise.
    scores = {x: bleu(model, valid, **SEARCH, length_penalty=x) for x in LENGTH_PENALTIES}
    best = min(scores, key=lambda x: abs(scores[x].ratio - 1))
    print(f"validation, with length_penalty {best}: {scores[best]}")
    ks.export_onnx(model, args.out / "model.onnx", **SEARCH, length_penalty=best)
    print(f"test: {bleu(ks.OnnxGenerator(args.out / 'model.onnx'), test)}")


if __name__ == "__main__":
    main()
