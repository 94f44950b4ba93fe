"""A simulation of Google Drive, which keeps whatever is deleted or replaced."""

import os
from contextlib import suppress


def watch_trash(monkeypatch):
    """Returns a list that gets the name and size of each file that would go to the Trash."""
    trash, unlink, replace = [], os.unlink, os.replace

    def note(path, **where):
        with suppress(FileNotFoundError):
            trash.append((os.path.basename(path), os.lstat(path, **where).st_size))  # noqa: PTH119

    monkeypatch.setattr(os, "unlink", lambda path, **at: note(path, **at) or unlink(path, **at))
    monkeypatch.setattr(os, "replace", lambda new, old: note(old) or replace(new, old))
    return trash
