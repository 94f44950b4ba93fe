"""Reading pairs and batching them. Only `dataset` imports TensorFlow."""
