"""SRT subtitles, cue by cue.

The srt and pysrt packages write every timing and line end anew, and srt renumbers the cues.
"""

import re
from itertools import pairwise

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.lines import TextFile
from keras_seq2seq.documents.document import Document, Job
from keras_seq2seq.documents.formats.text import lines_entry
from keras_seq2seq.documents.original import Original
from keras_seq2seq.errors import InputError

_TIMING = re.compile(r"\s*-?\d+:[\d:,.]+\s*-+ ?>\s*-?\d+:")


def read(file: DataFile, job: Job) -> Document:
    original = Original(file, TextFile(file, job.reading.encoding))
    lines = {number: line.strip("\ufeff \t\r\x1a") for number, line in original.numbered_lines()}
    timings = [number for number, line in lines.items() if _TIMING.match(line)]
    if not timings and original.text.strip():
        raise InputError(f"{file.name} has no timing, such as 00:00:01,000 --> 00:00:02,000.")
    document = Document(original.edited, spoken=True)
    for timing, following in pairwise([*timings, len(lines) + 1]):
        filled = [number for number in range(timing + 1, following) if lines[number]]
        if filled and following in lines and lines[filled[-1]].isdecimal():
            # The next cue's number, unless the cues have none and a blank line follows it.
            is_text = filled == [timing + 1] and filled[0] + 1 < following
            filled = filled if is_text else filled[:-1]
        if filled:
            document.entries.append(lines_entry(original, filled[0], filled[-1]))
    return document
