"""Scoring outputs against references. Imports neither TensorFlow nor Keras."""
