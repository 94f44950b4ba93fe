"""Writing a model as a SavedModel or an ONNX file that generates by itself."""
