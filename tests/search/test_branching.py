import tensorflow as tf

from keras_seq2seq.search.ops import branch, may_be_given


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


def test_only_empty_inputs_skip_their_checks_and_never_where_options_are_fixed():
    arrays = {"empty": tf.zeros([3, 0]), "full": tf.zeros([1])}
    inputs = arrays | {"max_memory": tf.constant(3.0)}
    cases = [["absent"], ["empty", "absent"], ["empty", "full"]]
    assert [bool(may_be_given(inputs, *names)) for names in cases] == [False, False, True]
    assert may_be_given(arrays, "empty")
