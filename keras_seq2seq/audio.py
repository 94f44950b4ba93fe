"""A recording's samples, from an audio file or a video, as a speech model takes them.

FFmpeg is made to play whatever it can, so it passes over damage and takes a cut for the end.
Here a first pass over the packets, which decodes nothing, finds the length and a cut.
"""

import numbers
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import IO, Any

import numpy as np

from keras_seq2seq.errors import InputError, explaining_missing, notify

SAMPLE_RATE = 16_000
MAX_SECONDS = 4 * 3600  # of one recording, whose samples then take 0.9 GB
_SUFFIX = re.compile(
    r"(?i)\.(3gp|aac|ac3|aif[cf]?|amr|au|avi|caf|flac|flv|m2?ts|m4[abv]|mk[av]|mov|mp[234g]|mpeg"
    r"|mpga|og[agv]|opus|sph|w64|wav|webm|wm[av]|wv)$"
)

# FFmpeg's readers of formats that hold their own sound. A playlist would open other files and URLs.
_DEMUXERS = (
    "aac,ac3,aiff,amr,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,ogg,"
    "w64,wav,wv"
)
_STATE_THEIR_LENGTH = {"asf", "au", "flac", "flv", "matroska", "mov", "wv"}
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")  # these lie among the frames of an MP3
_SLACK = 0.25  # seconds by which clocks and encoders' padding may differ
_LAST_PICTURE = 2  # seconds for which a video may show it, though its packet does not say so
_MOST_LOST = 0.01  # of a recording. Less damage, such as a bad frame, gets a notice.
_RATES = range(1_000, 768_001)
_MOST_CHANNELS = 8
_LONGEST_PAGE = 65_307  # bytes, in Ogg

Recording = str | os.PathLike[str] | IO[bytes]


def read_audio(
    file: Recording, name: str | None = None, report: Callable[[str], None] = notify
) -> np.ndarray:
    """The sound as float32 [samples], mono, at `SAMPLE_RATE`. Messages call the file `name`.

    Times are kept: a video's track that starts late or pauses has silence there. `report` is told
    of a pause, and of damage that is too slight for an error.
    """
    with _opened(file, name) as (stream, name):
        seconds = _measured(stream, name)
        data = bytearray()  # it grows in place, where a list of blocks would be copied once more
        with _container(stream, name) as (container, track):
            for block in _blocks(_frames(container, track, name, seconds, report)):
                if len(data) > 4 * SAMPLE_RATE * (MAX_SECONDS + _SLACK):
                    raise _too_long(name)
                if not np.isfinite(block).all():
                    raise InputError(f"{name} is damaged: it has samples that are not finite.")
                data += block.tobytes()
    if not data:
        raise InputError(f"{name} holds no sound.")
    return np.frombuffer(data, np.float32)[: SAMPLE_RATE * MAX_SECONDS]


def audio_seconds(file: Recording, name: str | None = None) -> float:
    """About how long it is. This decodes nothing, so `read_audio` may still find damage."""
    with _opened(file, name) as (stream, name):
        return _measured(stream, name)


def with_rate(source: Any) -> tuple[Any, Any] | None:
    """(samples, rate), if it is a pair of those in either order, or a Hugging Face audio cell."""
    if isinstance(source, Mapping) and {"array", "sampling_rate"} <= source.keys():
        return source["array"], source["sampling_rate"]
    if isinstance(source, tuple) and len(source) == 2:
        for samples, rate in (source, source[::-1]):
            if isinstance(rate, numbers.Real) and getattr(samples, "shape", None):
                return samples, rate
    return None


def is_one_recording(given: Any) -> bool:
    """As against several: samples, which may have a column for each channel, or their rate."""
    shape = tuple(getattr(given, "shape", ()))
    is_flat = isinstance(given, list | tuple) or len(shape) == 1
    if is_flat and isinstance(next(iter(given), None), numbers.Real):
        return True
    return bool(with_rate(given)) or (len(shape) == 2 and shape[1] <= _MOST_CHANNELS)


def resampled(samples: np.ndarray, rate: Any) -> np.ndarray:
    """From floats with any channels, along either axis, to what `read_audio` gives."""
    if rate not in _RATES:
        raise InputError(f"A rate is a whole number of samples a second; got {rate!r:.40}.")
    channels = np.atleast_2d(samples.T if len(samples) > samples.shape[-1] else samples)
    if channels.ndim > 2 or len(channels) > _MOST_CHANNELS:
        raise InputError(f"Expected samples in a few channels; got shape {list(samples.shape)}.")
    if channels.shape[1] > MAX_SECONDS * rate:
        raise _too_long("The recording")
    if (rate, len(channels)) == (SAMPLE_RATE, 1) or not channels.size:
        return channels.reshape(-1)
    with explaining_missing("Resampling"):
        import av

    def frames() -> Iterator[Any]:
        for start in range(0, channels.shape[1], int(rate)):
            block = channels[:, start : start + int(rate)].T.astype(np.float32).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(block, "flt", f"{len(channels)}c")
            frame.sample_rate = int(rate)
            yield frame

    return np.concatenate([np.zeros(0, np.float32), *_blocks(frames())])


def is_audio_name(name: str | os.PathLike[str]) -> bool:
    return bool(_SUFFIX.search(os.fspath(name)[-8:]))


@contextmanager
def _opened(file: Recording, name: str | None) -> Iterator[tuple[IO[bytes], str]]:
    """FFmpeg is never given a name, which it might take for a URL."""
    with ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            name = name or str(file)
            try:
                stream: IO[bytes] = stack.enter_context(Path(file).open("rb"))
            except OSError as error:
                raise InputError(f"{name} cannot be read: {error.strerror}.") from None
        else:
            stream, name = file, name or str(getattr(file, "name", None) or "The audio")
        if not stream.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            stream = copy
        if not stream.seek(0, os.SEEK_END):
            raise InputError(f"{name} is empty.")
        yield stream, name


@contextmanager
def _container(stream: IO[bytes], name: str) -> Iterator[tuple[Any, Any]]:
    """The file from its start, and its main track of sound."""
    with explaining_missing("Reading audio"):
        import av

    stream.seek(0)
    options = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"}
    try:
        container = av.open(stream, "r", container_options=options, metadata_errors="ignore")
    except (av.FFmpegError, OSError):
        raise InputError(
            f"{name} is damaged, cut off, or not in a format such as WAV, FLAC, MP3, Ogg or MP4."
        ) from None
    with container:
        track = container.streams.best("audio")
        if track is None or track.codec_context is None:
            raise InputError(f"{name} has no track of sound that can be read.")
        try:
            yield container, track
        except (av.FFmpegError, OSError) as error:
            raise InputError(f"{name} is damaged: {error.strerror}.") from None


def _measured(stream: IO[bytes], name: str) -> float:
    with _container(stream, name) as (container, track):
        format, stated = _format(container), (container.duration or 0) / 1e6
        origin = (container.start_time or 0) / 1e6
        ticks, limit = 0, (MAX_SECONDS + _SLACK) / float(track.time_base)
        first_byte, last_byte, count = None, 0, 0
        ends: dict[int, int] = {}
        for packet in container.demux():  # of every track, since the sound may end before the rest
            last_byte = max(last_byte, packet.pos or 0)
            if (start := packet.dts if packet.pts is None else packet.pts) is not None:
                end = start + (packet.duration or 0)
                ends[packet.stream_index] = max(end, ends.get(packet.stream_index, end))
            if packet.stream_index == track.index and packet.size:
                first_byte = packet.pos if first_byte is None else first_byte
                ticks, count = ticks + (packet.duration or 0), count + 1
                if ticks > limit:
                    raise _too_long(name)
        if first_byte is None:
            raise InputError(f"{name} holds no sound.")
        tracks = [each for each in container.streams if each.index in ends]
        times = {each.index: ends[each.index] * float(each.time_base) for each in tracks}
        seconds = max(ticks * float(track.time_base), times.get(track.index, stated) - origin)
    reached = max(times.values(), default=stated) - min(origin, 0)
    lacks_frames = format == "mp3" and count < _stated_frames(stream, first_byte)
    is_stated = format in _STATE_THEIR_LENGTH or lacks_frames
    if is_stated and reached < stated - (_SLACK if len(times) == 1 else _LAST_PICTURE):
        raise InputError(f"{name} is cut off: it has {reached:,.1f} of {stated:,.1f} seconds.")
    if fault := _size_fault(stream, format, last_byte):
        raise InputError(f"{name} {fault} after {seconds:,.1f} seconds.")
    return seconds


def _format(container: Any) -> str:
    return container.format.name.split(",")[0]


def _stated_frames(stream: IO[bytes], first_byte: int) -> int:
    """By an MP3's header, or 0. Without one, FFmpeg only guesses the length."""
    start = stream.seek(max(first_byte - 1500, 0))
    header = rb"(?s)(?:Xing|Info)\0\0\0[\x01\x03\x07\x0f](.{4})|VBRI.{10}(.{4})"
    found = re.search(header, stream.read(first_byte - start))
    return int.from_bytes(found[1] or found[2]) if found else 0


def _size_fault(stream: IO[bytes], format: str, last_packet: int) -> str | None:
    """For the formats in which FFmpeg does not hold the stated size against the file's."""
    size = stream.seek(0, os.SEEK_END)
    if format in ("wav", "aiff", "avi"):
        stream.seek(0)
        start = stream.read(28)
        field = start[20:] if start.startswith(b"RF64") else start[4:8]
        stated = 8 + int.from_bytes(field, "big" if start[:4] in (b"FORM", b"RIFX") else "little")
        if stated <= 100 or 0x7F00_0000 <= stated < 2**32 + 8:  # as a program writes into a pipe
            return None
        if stated > size + 64:
            return "is cut off"
        stream.seek(stated)
        own = b"RIFF" if format == "avi" else _TAGS  # what may follow
        if size > stated + SAMPLE_RATE and not stream.read(8).startswith(own):
            return "is damaged: it goes on, though its header says that it ends"
    if format == "matroska":
        stream.seek(last_packet)
        if re.search(rb"(?s)\x1aE\xdf\xa3.{,8}B\x86", stream.read(2**20)):
            return "is damaged: another file starts in it"
    if format == "ogg":
        stream.seek(max(size - _LONGEST_PAGE, 0))
        _, mark, page = stream.read().rpartition(b"OggS\0")
        count = page[21] if len(page) > 21 else 0  # of the sizes of its parts, which follow
        if mark and len(page) < 22 + count + sum(page[22 : 22 + count]):
            return "is cut off"
    return None


def _frames(
    container: Any, track: Any, name: str, seconds: float, report: Callable[[str], None]
) -> Iterator[Any]:
    """The decoded frames, and between them the seconds for which the track has none."""
    import av

    format, origin = _format(container), (container.start_time or 0) / 1e6
    now = lost = paused = 0.0
    next_byte, skipped = 0, False
    for packet in container.demux():
        skipped |= 0 < next_byte < (packet.pos or 0) - 1000  # FFmpeg made no sense of some bytes
        next_byte = max(next_byte, packet.pos or 0) + packet.size
        if packet.stream.index != track.index:
            continue
        try:
            frames = packet.decode()
        except av.FFmpegError:
            if not any(tag in bytes(packet)[:2000] for tag in _TAGS):
                lost += seconds * packet.size / container.size
            frames = []
        for frame in frames:
            gap = 0.0 if frame.time is None else frame.time - origin - now
            if gap < -_SLACK or (gap > 60 and format in ("mpeg", "mpegts")):  # a new clock
                origin, gap = origin + gap, 0.0
            if now + gap + frame.samples / frame.sample_rate > MAX_SECONDS + _SLACK:
                raise _too_long(name)
            if gap > _SLACK / 5:
                if now and (skipped or format == "flac"):
                    lost += gap
                elif now and gap > _SLACK:
                    paused += gap
                yield gap
                now += gap
            yield frame
            now += frame.samples / frame.sample_rate
        if lost > max(_SLACK, _MOST_LOST * seconds):
            raise InputError(f"{name} is damaged, near second {now:,.0f}.")
    if lost or paused:
        report(f"{name} lacks {lost + paused:,.2f} seconds of sound, and may be damaged.")


def _blocks(frames: Iterator[Any]) -> Iterator[np.ndarray]:
    """Mono blocks at `SAMPLE_RATE`. The rate and the channels may change on the way."""
    import av

    def kind(frame: Any) -> tuple[Any, ...] | None:
        is_gap = isinstance(frame, float)
        return None if is_gap else (frame.sample_rate, frame.layout.name, frame.format.name)

    for key, run in groupby(frames, kind):
        if key is None:
            seconds, rest = divmod(round(sum(run) * SAMPLE_RATE), SAMPLE_RATE)
            yield from (np.zeros(size, np.float32) for size in [SAMPLE_RATE] * seconds + [rest])
            continue
        resampler = av.AudioResampler("flt", rate=SAMPLE_RATE, frame_size=SAMPLE_RATE // 2)
        for frame in chain(run, [None]):
            yield from map(_mono, resampler.resample(frame))


def _mono(frame: Any) -> np.ndarray:
    channels = frame.to_ndarray().reshape(frame.samples, -1)
    if channels.shape[1] == 1:
        return channels[:, 0]
    # A film's dialogue is in the centre.
    weights = np.array([2 if x.name == "FC" else 1 for x in frame.layout.channels], np.float32)
    with np.errstate(all="ignore"):  # the caller refuses what is not finite
        # A channel that is wired the wrong way round would cancel the first.
        products = channels.T @ channels
        opposite = products[0] < -0.7 * np.sqrt(products[0, 0] * products.diagonal())
        return channels @ (np.where(opposite, -weights, weights) / weights.sum())


def _too_long(name: str) -> InputError:
    return InputError(
        f"{name} is longer than the limit of {MAX_SECONDS // 3600} hours. Cut it into parts."
    )
