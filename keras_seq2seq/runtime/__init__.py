"""What surrounds a search in Python. Imports neither TensorFlow nor Keras."""
