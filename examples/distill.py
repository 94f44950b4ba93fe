"""Distils a trained Transformer into a parallel decoder, which generates in one pass.

python examples/distill.py runs/en-de train.en train.de --out runs/en-de-parallel
"""

import argparse
from pathlib import Path

import keras

import keras_seq2seq as ks


def distill(teacher, sources, epochs):
    # The teacher words things more consistently than people do, which one pass needs.
    targets = teacher.generate(sources, batch_size=64, protect=False, repair=False)
    pairs = list(zip(sources, targets, strict=True))

    sizes = teacher.decoder.get_config() | {"name": "parallel_decoder"}
    student = ks.Seq2Seq(
        ks.TransformerEncoder.from_config(teacher.encoder.get_config()),
        ks.ParallelDecoder(**sizes),
        teacher.tokenizer,
    )
    # Starting from the teacher's weights saves many epochs.
    for ours, theirs in [
        (student.source_embedding, teacher.source_embedding),
        (student.target_embedding, teacher.target_embedding),
        (student.encoder, teacher.encoder),
        *zip(student.decoder.blocks, teacher.decoder.blocks, strict=True),
    ]:
        ours.set_weights(theirs.get_weights())

    dataset = ks.make_dataset(pairs, teacher.tokenizer, batch_tokens=1024, max_shapes=3)
    steps = epochs * len(dataset)
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, decay_steps=steps - steps // 20, warmup_target=2.5e-3, warmup_steps=steps // 20
    )
    student.compile(keras.optimizers.Adam(rate, beta_2=0.98, global_clipnorm=1.0), jit_compile=True)
    student.fit(dataset, epochs=epochs, verbose=2)
    return student


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("teacher", help="a run folder or a .keras file")
    parser.add_argument("data", nargs="+", help="the teacher's training pairs")
    parser.add_argument("--out", type=Path, required=True, help="a folder for model.keras")
    parser.add_argument("--epochs", type=int, default=7)
    args = parser.parse_args()

    keras.utils.set_random_seed(0)
    sources = [source for source, _ in ks.read_pairs(*args.data)]
    student = distill(ks.load_model(args.teacher, compile=False), sources, args.epochs)
    student.save(args.out / "model.keras")
