"""Text to ids and back. Imports neither TensorFlow nor Keras."""
