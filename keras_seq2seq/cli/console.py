"""Keeping stderr for what the user needs to read."""

import importlib
import os
import sys
from pathlib import Path


def log(message: str) -> None:
    print(message, file=sys.stderr)


def import_tensorflow() -> None:
    """Imports it without the lines that its C++ side prints whatever the log level."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        tensorflow = importlib.import_module("tensorflow")
        tensorflow.get_logger().setLevel("ERROR")
        tensorflow.config.list_physical_devices()  # without a GPU, looking for one logs an error
        importlib.import_module("keras")
    finally:
        os.dup2(saved, 2)
        os.close(saved)
