"""POST /v1/audio/transcriptions and /translations, as OpenAI's clients send and expect them."""

import asyncio
import json
import zlib
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import IO, Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse, StreamingResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.datastructures import FormData, UploadFile

from keras_seq2seq.errors import InputError
from keras_seq2seq.serving.bodies import UNBUFFERED, failure, openai_error
from keras_seq2seq.serving.speech import Heard, SpeechService
from keras_seq2seq.text.tokenizer import sides_of
from keras_seq2seq.transcription.subtitles import srt, vtt

_MOST_FIELDS = 64
_QUIET_SECONDS = 15  # a proxy ends a stream that is silent for long


class Upload(BaseModel):
    """The fields beside the file. Each can be honoured, and any other is refused."""

    model_config = ConfigDict(extra="forbid")

    model: str | None = Field(None, description="any name, since the server has one model")
    language: str | None = Field(None, description="the one that is spoken; else it is detected")
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json"] = "json"
    temperature: float | None = Field(None, ge=0, le=1, description="above 0, sample")
    timestamp_granularities: Literal["segment"] = "segment"
    chunking_strategy: Literal["auto"] = "auto"
    stream: bool = Field(False, description="answer with server-sent events")


def router(service: SpeechService, name: str) -> APIRouter:
    routes, schema = APIRouter(), Upload.model_json_schema()
    schema["properties"] = {"file": {"type": "string", "format": "binary"}, **schema["properties"]}
    content = {"multipart/form-data": {"schema": schema | {"required": ["file"]}}}
    documented = {"requestBody": {"required": True, "content": content}}

    @routes.post("/v1/audio/transcriptions", openapi_extra=documented)
    async def transcribe(request: Request) -> Response:
        """Writes down what is said in an audio file or a video."""
        return await _answer(service, request, {})

    @routes.post("/v1/audio/translations", openapi_extra=documented)
    async def translate(request: Request) -> Response:
        """The same, in English."""
        return await _answer(service, request, {"target_language": "en"})

    @routes.get("/v1/models")
    async def models() -> dict[str, Any]:
        """The one that this server has."""
        own = {"id": name, "object": "model", "created": 0, "owned_by": "keras-seq2seq"}
        return {"object": "list", "data": [own]}

    @routes.get("/v1/info")
    async def info() -> dict[str, Any]:
        """The model's `name`, any `checkpoint` that it was imported from, and under `speech` the
        `codes` of its languages, the `language` that it is fixed to, whether it `translates`, and
        a request's `max_bytes`.
        """
        imported = service.manifest.provenance.imported
        checkpoint = imported and imported.checkpoint
        return {"name": name, "checkpoint": checkpoint, "speech": service.framing}

    return routes


async def _answer(service: SpeechService, request: Request, options: dict[str, Any]) -> Response:
    form = await request.form(max_files=1, max_fields=_MOST_FIELDS)
    request.state.cleanup.push_async_callback(form.close)  # a stream outlasts this function
    file, asked = _checked(form)
    if asked.language and asked.language.lower() != "auto":
        options["source_language"] = asked.language
    if asked.temperature is not None:
        options["temperature"] = asked.temperature
    seconds = await service.measure(file, options)
    if asked.stream:
        events = _events(service, file, seconds, options)
        return StreamingResponse(events, headers=UNBUFFERED, media_type="text/event-stream")

    heard = await service.transcribe(file, seconds, options)
    headers = {"X-Notices": json.dumps(heard.notices)} if heard.notices else {}
    if asked.response_format == "json":
        return JSONResponse(_summary(heard), headers=headers)
    if asked.response_format == "verbose_json":
        return JSONResponse(_verbose(service, heard, options), headers=headers)
    subtitles = {"srt": srt, "vtt": vtt}.get(asked.response_format)
    text = subtitles(heard.result.segments) if subtitles else f"{_summary(heard)['text']}\n"
    return PlainTextResponse(text, headers=headers)


def _checked(form: FormData) -> tuple[IO[bytes], Upload]:
    if not isinstance(file := form.get("file"), UploadFile):
        raise InputError("Send multipart/form-data with a file under `file`: curl -F file=@a.mp3.")
    fields: dict[str, Any] = {}
    asked = _validated(fields)
    for key, value in form.multi_items():
        if key != "file" and value:  # forms and apps send what was left empty too
            fields[key.removesuffix("[]")] = value
            asked = _validated(fields)  # each time, since a list repeats its key
    if asked.stream and asked.response_format not in ("json", "text"):
        raise InputError(f"A stream has only text, so it cannot be {asked.response_format}.")
    return file.file, asked


def _validated(fields: dict[str, Any]) -> Upload:
    try:
        return Upload.model_validate(fields)
    except ValidationError as error:
        fault = error.errors(include_url=False)[0]
    key = fault["loc"][0]
    if fault["type"] == "extra_forbidden":
        keys = ", ".join(["file", *Upload.model_fields])
        raise InputError(f"This server cannot honour {key!r:.80}. Leave it out. It takes: {keys}.")
    raise InputError(f"{key} cannot be {fault['input']!r:.80} on this server. {fault['msg']}.")


def _summary(heard: Heard) -> dict[str, Any]:
    return {
        "text": (heard.result.hypotheses[0].text or "").strip(),
        "usage": {"type": "duration", "seconds": heard.seconds},
        "status": int(heard.result.status),
        "notices": heard.notices,
    }


def _verbose(service: SpeechService, heard: Heard, options: dict[str, Any]) -> dict[str, Any]:
    """Clients need every key of a segment. The search gives a score only to the whole."""
    result, side = heard.result, sides_of(service.manifest.text_tokenizer()).target
    segments = [
        {
            "id": number,
            "seek": round(100 * start),
            "start": start,
            "end": end,
            "text": f" {text}",
            "tokens": side.encode_bare(text),
            "temperature": options.get("temperature", 0.0),
            "avg_logprob": result.hypotheses[0].score,
            "compression_ratio": len(text.encode()) / len(zlib.compress(text.encode())),
            "no_speech_prob": 0.0,
        }
        for number, (start, end, text) in enumerate(result.segments)
    ]
    language = options.get("target_language") or result.language or ""
    return _summary(heard) | {
        "task": "translate" if "target_language" in options else "transcribe",
        "language": service.language_names.get(language, language).lower(),
        "duration": heard.seconds,
        "segments": segments,
    }


async def _events(
    service: SpeechService, file: IO[bytes], seconds: float, options: dict[str, Any]
) -> AsyncIterator[str]:
    """The text comes when it is whole. Until then, comments give the share that is done."""
    loop, shares = asyncio.get_running_loop(), asyncio.Queue[float]()

    def progress(share: float) -> None:
        loop.call_soon_threadsafe(shares.put_nowait, share)

    work = asyncio.ensure_future(service.transcribe(file, seconds, options, progress))
    work.add_done_callback(lambda _: shares.put_nowait(0))
    done = 0.0
    try:
        while not work.done():
            with suppress(TimeoutError):
                done += await asyncio.wait_for(shares.get(), _QUIET_SECONDS)
            yield f": {done:.3f}\n\n"
        summary = _summary(work.result())
        del summary["usage"]  # there it counts tokens
        yield _event({"type": "transcript.text.delta", "delta": summary["text"]})
        yield _event({"type": "transcript.text.done", **summary})
    except InputError as error:  # the status code has gone out already
        yield _event(openai_error(400, str(error)))
    except Exception as error:
        yield _event(openai_error(500, failure(error)))
    finally:
        work.cancel()


def _event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"
