"""JSON in and out. A fault in a request is named with its place, and a refusal is an object with an
`error`: a text as TF Serving's, or on the routes for audio an object as OpenAI's."""

import asyncio
import codecs
import gzip
import io
import logging
import zlib
from collections.abc import Mapping
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, ValidationError

from keras_seq2seq.errors import InputError, first_line
from keras_seq2seq.serving.limits import MAX_BODY_BYTES

UNBUFFERED = {"X-Accel-Buffering": "no"}  # or nginx would hold a stream back


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Refusal(BaseModel):
    error: str | dict[str, str | None]


B = TypeVar("B", bound=Body)


async def read(request: Request, kind: type[B]) -> B:
    """Takes any content type, as TF Serving does: `curl -d` says that it sends a form.

    Pydantic's parser refuses deep nesting and lone surrogates, which Python's does not.
    """
    body, encoding = await request.body(), request.headers.get("content-encoding", "").lower()
    if encoding in ("gzip", "x-gzip"):
        body = await asyncio.to_thread(_unpacked, body)
    elif encoding not in ("", "identity"):
        cause = f"Content-Encoding is {encoding!r:.80}. Send gzip, or leave the body as it is."
        raise HTTPException(415, cause, {"Accept-Encoding": "gzip"})
    elif body.startswith(b"\x1f\x8b"):
        raise InputError("The body is gzip. Say so, with the header Content-Encoding: gzip.")
    try:
        return kind.model_validate_json(body.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)
    first = min(faults, key=lambda fault: fault["type"] == "missing")  # it may be misspelt
    if not first["loc"]:
        raise InputError(f"The body must be a JSON object in UTF-8. {first['msg']}.")
    key, *inner = first["loc"]
    if first["type"] == "extra_forbidden":
        keys = ", ".join(kind.model_fields)
        raise InputError(f"{key!r:.80} is not a key of this route. They are: {keys}.")
    raise InputError(f"{key}{''.join(f'[{each!r:.80}]' for each in inner)}: {first['msg']}.")


def _unpacked(body: bytes) -> bytes:
    """Stops at the limit, since gzip can grow a thousandfold."""
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
            unpacked = file.read(MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"The body is not valid gzip: {first_line(error)}.") from None
    check_size(len(unpacked))
    return unpacked


def check_size(size: int, limit: int = MAX_BODY_BYTES) -> None:
    if size > limit:
        advice = ", also unpacked. Split it" if limit == MAX_BODY_BYTES else ". Send MP3 or Opus"
        raise HTTPException(413, f"A request may have {limit:,} bytes at most{advice}.")


def documented(kind: type[Body], example: dict[str, Any]) -> dict[str, Any]:
    """The `openapi_extra` of a route that calls `read`."""
    content = {"application/json": {"schema": kind.model_json_schema(), "example": example}}
    return {"requestBody": {"required": True, "content": content}}


def refusal(
    path: str, status: int, cause: str, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    is_openai = path.startswith("/v1/audio/")
    return JSONResponse(
        openai_error(status, cause) if is_openai else {"error": cause}, status, headers
    )


def openai_error(status: int, cause: str) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    code = "invalid_api_key" if status == 401 else None
    return {"error": {"message": cause, "type": kind, "param": None, "code": code}}


def failure(error: Exception) -> str:
    """Logs only the kind of error. Its message may quote a text, so that is for the client."""
    kind = type(error).__name__
    logging.getLogger(__name__).error("error: A request failed with %s.", kind)
    return f"The server failed with {kind}: {first_line(error)}"
