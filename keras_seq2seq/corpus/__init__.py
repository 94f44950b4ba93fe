"""From files and data in memory to pairs. Nothing here imports TensorFlow."""
