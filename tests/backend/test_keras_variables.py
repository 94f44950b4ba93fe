import keras

from keras_seq2seq.backend.keras_layers import own_statistics, with_blank_weights


def test_a_new_initializer_takes_effect_until_the_scope_ends():
    layers = [keras.Input((2,)), keras.layers.Dense(3), keras.layers.BatchNormalization()]
    model = with_blank_weights(lambda: keras.Sequential(layers))
    blank = [not weight.numpy().any() for weight in model.trainable_weights]
    assert blank == [True] * 4, "Variable._initializer has changed"
    assert layers[2].moving_variance.numpy().tolist() == [1, 1, 1]


def test_non_trainable_variables_has_statistics_and_no_frozen_weights():
    norm = keras.layers.BatchNormalization()
    norm.build((None, 2))
    norm.trainable = False
    names = [each.name for each in own_statistics(norm)]
    assert names == ["moving_mean", "moving_variance"], "Layer._non_trainable_variables has changed"
