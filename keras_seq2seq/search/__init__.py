"""The one search. It uses only TensorFlow ops that tf2onnx converts."""
