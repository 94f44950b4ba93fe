"""The export to LiteRT, formerly TensorFlow Lite."""
