"""One error for a full disk, though TensorFlow, h5py and zipfile each report it differently."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from keras_seq2seq.errors import InputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def naming_full_disk(out: str | None) -> Iterator[None]:
    """`out` is where the command writes. Without one, it writes only temporary files."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        for cause in _causes(error):
            for number in _NO_ROOM:
                if getattr(cause, "errno", None) == number or os.strerror(number) in str(cause):
                    name = getattr(error, "filename", None) or out or tempfile.gettempdir()
                    raise OSError(number, os.strerror(number), name) from None
        raise


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Closing a file that could not be written often raises another error."""
    while error:
        yield error
        error = error.__context__
