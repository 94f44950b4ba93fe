"""Reading audio files: what people have, and what is wrong with it."""

import io
import os
import threading

import numpy as np
import pytest

from keras_seq2seq import audio
from keras_seq2seq.audio import SAMPLE_RATE, audio_seconds, read_audio
from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.sources import AudioSources
from tests.recordings import encode, tone, write_wav

CODECS = {
    "wav": "pcm_s24le",
    "aiff": "pcm_s16be",
    "flac": "flac",
    "mp3": "libmp3lame",
    "ogg": "libopus",
    "m4a": "aac",
    "webm": "libopus",
}


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * SAMPLE_RATE / len(samples)


def level(samples):
    return np.sqrt(2 * np.mean(samples**2))


@pytest.fixture(scope="module", params=CODECS)
def encoded(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("audio") / f"talk.{request.param}"
    noise = np.random.default_rng(0).normal(0, 0.02, 6 * 48_000).astype("f4")
    return encode(path, CODECS[request.param], tone(6, 48_000) + noise, movflags="faststart")


def test_every_format_gives_the_sound(encoded):
    samples = read_audio(encoded)
    assert samples.dtype == np.float32
    assert len(samples) / SAMPLE_RATE == pytest.approx(6, abs=0.03)
    assert audio_seconds(encoded) == pytest.approx(6, abs=0.1)
    assert (pitch(samples), level(samples)) == pytest.approx((440, 0.5), rel=0.06)
    assert np.array_equal(read_audio(io.BytesIO(encoded.read_bytes())), samples)


def test_a_file_that_is_cut_off_is_named(encoded, tmp_path):
    cut = tmp_path / encoded.name
    cut.write_bytes(encoded.read_bytes()[: encoded.stat().st_size * 3 // 5])
    with pytest.raises(InputError, match=f"{cut.name} is cut off"):
        read_audio(cut)


@pytest.mark.parametrize("encoded", list(CODECS)[2:], indirect=True)  # any bytes are PCM
def test_a_hole_is_never_passed_over(encoded):
    data = bytearray(encoded.read_bytes())
    third = len(data) // 3
    data[third : 2 * third] = bytes(third)
    with pytest.raises(InputError, match="hole is (damaged|cut off)"):
        read_audio(io.BytesIO(data), "hole")


@pytest.mark.parametrize("rate", [8_000, 16_000, 22_050, 96_000])
def test_samples_keep_their_values_and_times(tmp_path, rate):
    samples = read_audio(write_wav(tmp_path / "a.wav", tone(1.3, rate), rate))
    assert len(samples) == 20_800
    assert np.abs(samples - tone(1.3))[100:-100].max() < 1e-3


@pytest.mark.parametrize("gains", [(1, 1), (1, -1), (0, 1), (0, 0, 0, 1, 0, 0), (1, -1) * 6])
def test_no_channel_is_lost_or_cancelled(tmp_path, gains):
    samples = read_audio(write_wav(tmp_path / "a.wav", np.outer(tone(1), gains)))
    assert np.abs(samples - tone(1) * np.abs(gains).mean()).max() < 0.02


def test_the_centre_of_surround_sound_counts_most(tmp_path):
    channels = np.outer(tone(1, 48_000, 300), [0, 0, 1, 0, 0, 0])
    channels += np.outer(tone(1, 48_000, 900), [0, 0, 0, 0, 1, 0])
    path = encode(tmp_path / "a.flac", "flac", channels.astype("f4"), layout="5.1")
    spectrum = np.abs(np.fft.rfft(read_audio(path)))
    assert spectrum[300] == pytest.approx(2 * spectrum[900], rel=0.01)


def test_the_rate_and_the_channels_may_change(tmp_path):
    first = encode(tmp_path / "a.mp3", "libmp3lame", tone(2, 44_100), 44_100)
    stereo = np.repeat(tone(2, 22_050, 880), 2)
    second = encode(tmp_path / "b.mp3", "libmp3lame", stereo, 22_050, "stereo")
    samples = read_audio(io.BytesIO(first.read_bytes() + second.read_bytes()))
    assert len(samples) / SAMPLE_RATE == pytest.approx(4, abs=0.2)
    assert (pitch(samples[:32_000]), pitch(samples[-32_000:])) == (440, 880)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoded", [x for x in CODECS if x != "m4a"], indirect=True)
def test_joined_files_are_read_whole_or_refused(encoded):
    joined = io.BytesIO(encoded.read_bytes() * 8)
    if encoded.suffix not in (".wav", ".aiff", ".webm"):
        assert len(read_audio(joined)) / SAMPLE_RATE == pytest.approx(48, abs=0.6)
    else:
        with pytest.raises(InputError, match="is damaged"):
            read_audio(joined)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_track_keeps_its_place_in_a_video(tmp_path, suffix):
    samples = read_audio(encode(tmp_path / f"a.{suffix}", "aac", tone(1, 48_000), start=2, video=6))
    assert np.argmax(np.abs(samples) > 0.2) / SAMPLE_RATE == pytest.approx(2, abs=0.03)
    assert len(samples) / SAMPLE_RATE == pytest.approx(3, abs=0.05)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_wav_from_a_pipe_states_no_length(tmp_path):
    data = bytearray(write_wav(tmp_path / "a.wav", tone(1)).read_bytes())
    data[4:8] = data[40:44] = b"\xff" * 4
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[data], daemon=True).start()
    assert len(read_audio(tmp_path / "pipe")) == SAMPLE_RATE


def test_files_without_usable_sound_are_named(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "notes.mp3").write_text("Not a recording.\n" * 100)
    write_wav(tmp_path / "header.wav", tone(0))
    encode(tmp_path / "mute.mp4", None, None, video=1)
    encode(tmp_path / "nan.wav", "pcm_f32le", np.full(4800, np.nan, "f4"))
    for name, cause in {
        "empty.wav": "is empty",
        "notes.mp3": "is damaged",
        "header.wav": "holds no sound",
        "mute.mp4": "has no track of sound",
        "nan.wav": "is damaged: it has samples that are not finite",
        "gone.wav": "cannot be read: No such file",
    }.items():
        with pytest.raises(InputError, match=f"{name} {cause}"):
            read_audio(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.wav", "ffconcat version 1.0\nfile a.mp3\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.mp3\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "a.mp3", "libmp3lame", tone(1, 48_000))
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="not in a format"):
        read_audio(name)


def test_the_limit_holds_whatever_the_header_says(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="limit of 4 hours"):
        read_audio(write_wav(tmp_path / "slow.wav", np.zeros(20_000), rate=1))
    with pytest.raises(InputError, match="limit of 4 hours"):
        read_audio(encode(tmp_path / "a.mkv", "aac", tone(1, 8000), 8000, start=20_000, video=1))

    data = bytearray(encode(tmp_path / "a.flac", "flac", tone(6, 48_000)).read_bytes())
    data[22:26] = (48_000).to_bytes(4)  # the count of samples
    assert len(read_audio(io.BytesIO(data))) == 6 * SAMPLE_RATE
    monkeypatch.setattr(audio, "MAX_SECONDS", 5)
    with pytest.raises(InputError, match="longer than the limit"):
        audio_seconds(io.BytesIO(data))


@pytest.mark.parametrize("rate", [8_000, 16_000, 44_100])
def test_samples_with_their_rate_give_what_their_file_does(tmp_path, rate):
    stereo = np.stack([tone(2.5, rate), tone(2.5, rate, 700)], axis=1)
    expected = read_audio(write_wav(tmp_path / "a.wav", stereo, rate))
    pcm, mono = np.round(stereo * 32767).astype(np.int16), stereo.mean(axis=1, dtype=float)
    for given in (rate, pcm), (stereo.T, rate), {"array": mono, "sampling_rate": rate}:
        np.testing.assert_allclose(AudioSources().samples(given), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ((tone(1), 44.1), "A rate is a whole number"),
        ((np.zeros((20, 30)), 8_000), "a few channels"),
        ((np.zeros((2, 2, 30)), 8_000), "a few channels"),
        ((tone(1) * np.nan, 8_000), "NaN"),
    ],
)
def test_bad_samples_with_a_rate(given, cause):
    with pytest.raises(InputError, match=cause):
        AudioSources().samples(given)
