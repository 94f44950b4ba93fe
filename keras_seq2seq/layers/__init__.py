"""Layers, written with `keras.ops` alone."""
