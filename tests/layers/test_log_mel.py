import numpy as np
import pytest
from keras import ops

import keras_seq2seq as ks
from keras_seq2seq.layers.audio import AudioEmbedding
from tests.speech_models import tone


@pytest.mark.parametrize("dtype", ["float32", "mixed_bfloat16"])
def test_a_tone_has_its_band_and_power_and_each_row_its_own_floor(dtype):
    loud = 100 * tone(1000, 0.503)
    found = ops.convert_to_numpy(ks.LogMel(dtype=dtype)(np.stack([loud, loud / 100])))
    assert found.shape == (2, 50, 80)
    # 1 kHz is 15 mels of 45.25, and 40 dB are one unit.
    assert set(found[0, 2:].argmax(axis=1)) == {round(15 / 45.25 * 81) - 1}
    np.testing.assert_allclose(found[1], found[0] - 1, atol=2e-3)
    floors = ks.LogMel()(np.pad([loud, loud / 100], [[0, 0], [0, 800]]))[:, -1, 0]
    np.testing.assert_allclose(ops.convert_to_numpy(floors), found.max(axis=(1, 2)) - 2, atol=1e-3)


@pytest.mark.parametrize("window", [None, 40])
def test_a_clips_features_do_not_depend_on_its_padding(window):
    layer, clip = AudioEmbedding(8, 80, window), tone(440).reshape(1, 25, 320)
    padded = np.pad(clip, [[0, 1], [0, 9], [0, 0]], constant_values=np.nan)
    alone, _ = map(ops.convert_to_numpy, layer(clip, np.array([25])))
    together, mask = map(ops.convert_to_numpy, layer(padded, np.array([25, 0])))
    assert mask.sum(axis=1).tolist() == ([40, 40] if window else [25, 0])
    assert np.isfinite(together).all()
    np.testing.assert_allclose(together[0, mask[0]], alone[0], atol=1e-5)
