"""Losses, metrics and the learning-rate schedule."""
