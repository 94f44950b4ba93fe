"""Distillation: a small, fast student learns from the outputs of a teacher."""
