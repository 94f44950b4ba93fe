import tensorflow as tf

from keras_seq2seq.search.ops import any_given, branch


def traced(condition):
    function = tf.function(lambda x: branch(condition(x), lambda: x + 1, lambda: x * 3))
    return function.get_concrete_function(tf.TensorSpec([]))


def test_tensorflow_keeps_a_branch_whole():
    function = traced(lambda x: x > 0)
    (node,) = (each for each in function.graph.as_graph_def().node if each.op == "StatelessIf")
    assert "_lower_using_switch_merge" not in node.attr
    assert [float(function(x)) for x in (2.0, -2.0)] == [3, -6]


def test_a_constant_condition_leaves_no_branch():
    function = traced(lambda _: tf.constant(False))
    assert not {"StatelessIf", "AddV2"} & {each.type for each in function.graph.get_operations()}
    assert float(function(2.0)) == 6


def test_inputs_whose_shapes_tell_need_no_branch():
    def known(*shapes):
        specs = map(tf.TensorSpec, shapes)
        found = []
        tf.function(lambda *x: found.append(any_given(*x))).get_concrete_function(*specs)
        return tf.get_static_value(found[0])

    assert [known([0], [None, 0]), known([None], [2]), known([None], [0])] == [False, True, None]
    function = tf.function(any_given, input_signature=[tf.TensorSpec([None])] * 2)
    assert [bool(function(*x)) for x in (([], []), ([], [1.0]))] == [False, True]
