import numpy as np
import pytest

from keras_seq2seq.data.batches import plan_buckets


@pytest.mark.parametrize(("longest", "width"), [(20, 32), (33, 33)])
def test_a_packed_width_is_rounded_only_if_every_pair_still_fits(longest, width):
    lengths = np.array([[16, 16]] * 60 + [[17, 17]] * 30 + [[longest, longest]])
    (bucket,) = plan_buckets(lengths, batch_tokens=256, max_shapes=1, pack=True)
    assert sorted(bucket.members) == list(range(len(lengths)))
    assert (bucket.source_length, bucket.target_length) == (width, width)
