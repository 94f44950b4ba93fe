import numpy as np
import tensorflow as tf

from keras_seq2seq.backend.litert_converter import to_litert


def test_a_gain_is_not_moved_into_a_copy_of_a_tied_table():
    owner, random = tf.Module(), np.random.default_rng(0)
    owner.table = tf.Variable(random.normal(size=(1000, 16)).astype("float32"))
    owner.gain = tf.Variable(random.normal(size=16).astype("float32"))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
    def logits(ids):
        features = tf.tanh(tf.gather(owner.table, ids)) * owner.gain
        return tf.matmul(features, owner.table, transpose_b=True)

    assert len(to_litert(logits.get_concrete_function(), owner)) < 1.2 * owner.table.numpy().nbytes
