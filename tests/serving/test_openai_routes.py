"""A speech model's routes, called by OpenAI's own client."""

import json

import numpy as np
import openai
import pytest
from openai.types.audio import TranscriptionVerbose

from keras_seq2seq.runtime.options import Status
from keras_seq2seq.serving.limits import MAX_BODY_BYTES, MAX_UPLOAD_BYTES
from tests.recordings import Counter, tone, write_wav
from tests.serving.servers import reply, running, until

PATH = "/v1/audio/transcriptions"
FORM = {"Content-Type": "multipart/form-data; boundary=cut"}


@pytest.fixture(scope="module")
def served():
    with running(counter := Counter()) as client:
        yield counter, client


@pytest.fixture
def counter(served):
    yield served[0]
    served[0].held, served[0].status = float("inf"), Status.FINISHED
    served[0].gate.clear()


@pytest.fixture
def client(served):
    return served[1]


def audio_of(client, key="unused"):
    http = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{client.url}v1", api_key=key, http_client=http).audio


@pytest.fixture
def clip(tmp_path):
    return write_wav(tmp_path / "a.wav", tone(2))


@pytest.fixture
def ask(client, clip):
    create = audio_of(client).transcriptions.create
    return lambda file=clip, **more: create(model="whisper-1", file=file, **more)


def form(path, **fields):
    part = '--cut\r\nContent-Disposition: form-data; name="{}"{}\r\n\r\n'
    head = "".join(part.format(name, "") + f"{value}\r\n" for name, value in fields.items())
    head += part.format("file", '; filename="a.wav"')
    return head.encode() + path.read_bytes() + b"\r\n--cut--\r\n"


def test_every_response_format(ask, client):
    assert ask().text == "One. Two."
    assert ask(response_format="text") == "One. Two.\n"
    assert ask(response_format="srt").startswith("1\n00:00:00,000 --> 00:00:00,900\nOne.\n\n2\n")
    assert ask(response_format="vtt").startswith("WEBVTT\n\n00:00:00.000 --> 00:00:00.900\n")
    found = ask(response_format="verbose_json", language="de", timestamp_granularities=["segment"])
    TranscriptionVerbose.model_validate(found.to_dict())  # the client itself checks nothing
    assert (found.language, found.duration, found.segments[1].end) == ("german", 2, 1.9)
    assert "".join(each.text for each in found.segments) == " One. Two."
    assert client.metric("audio_seconds_total") >= 10
    assert client.metric("requests_total", route="transcribe", code="200") >= 5


def test_a_stream(ask):
    delta, done = ask(stream=True)
    assert (delta.type, done.type) == ("transcript.text.delta", "transcript.text.done")
    assert delta.delta == done.text == "One. Two."


def test_options_reach_the_search_and_faults_the_client(ask, client, counter, clip):
    counter.status = Status.REPETITIVE
    found = ask(temperature=0.5, prompt="", chunking_strategy="auto")
    assert (found.status, found.notices) == (6, ["The file has an output that repeats itself."])
    assert counter.calls[-1][1].temperature == 0.5
    answer = client.ask(PATH, form(clip, response_format="srt"), FORM)
    assert json.loads(answer.headers["X-Notices"]) == found.notices
    assert audio_of(client).translations.create(model="any", file=clip).text == "One. Two."
    assert counter.calls[-1][1].target_language == "en"
    assert client.ask("/v1/models").json["data"][0]["id"] == "en-de.onnx"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"prompt": "Names: Al"}, "cannot honour 'prompt'"),
        ({"include": ["logprobs"]}, "cannot honour 'include'"),
        ({"timestamp_granularities": ["word", "segment"]}, "cannot be 'word'"),
        ({"response_format": "diarized_json"}, "cannot be 'diarized_json'"),
        ({"response_format": "srt", "stream": True}, "A stream has only text"),
        ({"temperature": float("nan")}, "temperature cannot be 'nan'"),
        ({"language": "Klingon"}, "no language 'Klingon'"),
        ({"file": b""}, "The file is empty"),
        ({"file": ("a.mp3", b"ffconcat version 1.0\nfile a.wav\n")}, "The file is damaged"),
    ],
)
def test_what_cannot_be_honoured_is_refused(ask, given, cause):
    with pytest.raises(openai.BadRequestError, match=cause) as refused:
        ask(**given)
    assert refused.value.type == "invalid_request_error"


def test_bodies_that_are_no_upload(client, clip):
    for body, headers in ({"file": "a.wav"}, {}), (b"No form.", FORM), (form(clip)[:-20], FORM):
        answer = client.ask(PATH, body, headers)
        assert answer.code == 400 and answer.json["error"]["message"]
    answer = client.ask(PATH, b"", {**FORM, "Content-Length": MAX_UPLOAD_BYTES + 1})
    assert answer.code == 413 and "104,857,600 bytes" in answer.json["error"]["message"]


def test_the_key(clip):
    with running(Counter(), api_key="sesame") as client:
        assert audio_of(client, "sesame").transcriptions.create(model="any", file=clip).text
        with pytest.raises(openai.AuthenticationError) as refused:
            audio_of(client, "sesam").transcriptions.create(model="any", file=clip)
    assert refused.value.code == "invalid_api_key"


@pytest.mark.parametrize("stream", [False, True])
def test_a_clip_passes_a_lecture_whose_search_ends_with_its_client(
    ask, client, counter, tmp_path, stream
):
    lecture = form(write_wav(tmp_path / "long.wav", np.zeros(70 * 16_000)), stream=stream)
    assert len(lecture) > 2 * MAX_BODY_BYTES
    counter.held = 60
    leaving = client.send(PATH, lecture, FORM)
    until(lambda: counter.searching)
    assert ask().text == "One. Two."
    leaving.close()
    until(lambda: not counter.searching)
    client.wait_for("queued_requests", 0)
    counter.gate.set()
    assert b"One. Two. Three." in reply(client.send(PATH, lecture, FORM)).body
