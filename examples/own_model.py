"""Builds a functional model from the blocks, then trains, runs and exports it.

python examples/own_model.py reverse.onnx
"""

import random
import sys

import keras

import keras_seq2seq as ks


def build(vocab_size, width=48):
    """Maps source ids and *shifted* target ids to logits, as in any Transformer tutorial."""
    source = keras.Input((None,), dtype="int32")
    target = keras.Input((None,), dtype="int32")
    memory = ks.TokenAndPositionEmbedding(vocab_size, width)(source)
    memory = ks.TransformerEncoderBlock(num_heads=4, intermediate_dim=2 * width)(memory)
    x = ks.TokenAndPositionEmbedding(vocab_size, width)(target)
    x = ks.TransformerDecoderBlock(num_heads=4, intermediate_dim=2 * width)(x, memory)
    return keras.Model([source, target], keras.layers.Dense(vocab_size)(x))


def main(path):
    keras.utils.set_random_seed(0)
    words = ["".join(random.choices("abdegilnorstw", k=random.randint(3, 6))) for _ in range(8000)]
    pairs = [(word, word[::-1]) for word in words]
    tokenizer = ks.Tokenizer.train(pairs, source_tokens="char", target_tokens="char")

    model = ks.Seq2Seq.from_model(build(tokenizer.vocab_size), tokenizer)
    model.compile()
    dataset = ks.make_dataset(pairs, tokenizer, batch_tokens=512)
    model.fit(dataset, epochs=8, verbose=2)

    ks.export_onnx(model, path)
    print(ks.OnnxGenerator(path).generate(["drawer", "lager", "star"]))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "reverse.onnx")
