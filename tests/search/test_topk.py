import numpy as np
import pytest
import tensorflow as tf

from keras_seq2seq.search.ops import top_tokens


@pytest.mark.parametrize("vocab_size", [300, 4099, 8000, 50265])  # 4099 is prime
@pytest.mark.parametrize("count", [1, 7, 250])
def test_the_shortlist_is_the_top_of_a_full_sort(vocab_size, count):
    scores = np.random.default_rng(0).permutation(3 * vocab_size).reshape(3, -1).astype("float32")
    scores[0].sort()  # all the best in one block
    highest, tokens = top_tokens(tf.constant(scores), vocab_size, tf.constant(count))
    np.testing.assert_array_equal(tokens, np.argsort(-scores)[:, :count])
    np.testing.assert_array_equal(highest, -np.sort(-scores)[:, :count])
