from pathlib import Path
from unittest import mock

import pytest


@pytest.fixture(autouse=True, scope="module")
def undrawn_curves():
    """Drawing takes longer than an epoch of these runs. The tutorial's test draws."""
    with mock.patch("matplotlib.figure.Figure.savefig", lambda _, path, **__: Path(path).touch()):
        yield
