"""POST /v1/generate: texts with search options, answered at once or sentence by sentence."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field, create_model

from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.notices import FAULTS
from keras_seq2seq.runtime.options import OPTIONS, Choice, Level, Number, Switch, Text
from keras_seq2seq.runtime.results import Result
from keras_seq2seq.serving.bodies import UNBUFFERED, Body, documented, failure, read
from keras_seq2seq.serving.limits import MAX_SUPPRESSED_TOKENS, OPTION_CEILINGS
from keras_seq2seq.serving.service import Job, Service

_LINES = "application/x-ndjson"
_STATUSES = " ".join(
    ["0: it is fine. 2: see `error`.", *(f"{int(x)}: it has {text}." for x, text in FAULTS.items())]
)


class Texts(Body):
    texts: Annotated[list[str], Field(fail_fast=True)]
    stream: bool = Field(False, description="answer with a line of JSON for each sentence")
    truncate: bool = Field(False, description="cut a source that is too long, and say so")


class Candidate(BaseModel):
    text: str
    score: float


class Output(Candidate):
    status: int = Field(description=_STATUSES)
    lost_text: str = Field(description="what the vocabulary dropped from the source, or changed")
    truncated: bool = Field(description="the source was cut")
    shortened: bool = Field(description="the status is 5")
    error: str | None = Field(None, description="with status 2, why there is no output")
    n_best: list[Candidate] | None = Field(None, description="if `n_best` is above 1")


class Answer(BaseModel):
    results: list[Output]
    notices: list[str]


def router(service: Service, name: str) -> APIRouter:
    routes, kind = APIRouter(), _with_options(service)

    @routes.post(
        "/v1/generate",
        response_model=Answer,
        responses={200: {"content": {_LINES: {}}}},
        openapi_extra=documented(kind, _example(service)),
    )
    async def generate(request: Request) -> Response:
        """An option that is left out is the server's own. With `stream`, each line is one
        sentence's output, with the `index` of its text and the number of lines `remaining`.
        """
        body = await read(request, kind)
        options = {key: x for key, x in body if key in OPTIONS and x is not None}
        job = await asyncio.to_thread(service.job, body.texts, options, body.truncate)
        several = job.maker.options.n_best > 1
        if body.stream and several:
            raise InputError("A stream has one output for each sentence. Set n_best to 1.")
        if body.stream:
            return StreamingResponse(_lines(service, job), headers=UNBUFFERED, media_type=_LINES)
        outputs = [_output(result, several) for result in await service.results(job)]
        answer = Answer(results=outputs, notices=list(job.notices))
        return Response(answer.model_dump_json(exclude_none=True), media_type="application/json")

    @routes.get("/v1/info")
    async def info() -> dict[str, Any]:
        """The model's `name`, any `checkpoint` that it was imported from, and the `prefix` and
        `languages` of a request that gives none.
        """
        imported = service.manifest.provenance.imported
        checkpoint = imported and imported.checkpoint
        return {"name": name, "checkpoint": checkpoint, **service.framing}

    return routes


def _example(service: Service) -> dict[str, Any]:
    """One that this model takes."""
    example: dict[str, Any] = {"texts": ["A dog runs."]}
    if languages := service.framing["languages"]:
        example["target_language"] = languages["target"] or languages["codes"][0]
    with suppress(InputError):  # not every model can be given terms
        glossary = {"dog": "Vierbeiner"}
        service.job([], {"glossary": glossary})
        example["glossary"] = glossary
    return example


def _with_options(service: Service) -> type[Texts]:
    """Adds the table of options. The memory is the server's, and a glossary is never a path."""
    fields: dict[str, Any] = {}
    for name, option in OPTIONS.items():
        kind: Any = None
        more: dict[str, Any] = {}
        if isinstance(option, Level):
            kind = Any  # a number or a boolean, which the table checks
        elif isinstance(option, Number) and name != "max_memory":
            high = max(OPTION_CEILINGS.get(name, option.high), getattr(service.defaults, name))
            kind, more = type(option.default), {"ge": option.low, "le": high}
        elif isinstance(option, Switch):
            kind = bool
        elif isinstance(option, Choice | Text):
            kind = str
        elif name == "glossary":
            kind, more = dict[str, str], {"description": "source terms and their target terms"}
        elif name == "suppress_tokens":
            kind, more = list[int | str], {"max_length": MAX_SUPPRESSED_TOKENS}
        if kind:
            more.setdefault("description", option.help)
            fields[name] = kind | None, Field(None, **more)
    return create_model("Generation", __base__=Texts, **fields)


def _output(result: Result, several: bool = False) -> Output:
    found = [Candidate(text=each.text or "", score=each.score) for each in result.hypotheses]
    return Output(
        text=found[0].text,
        score=found[0].score,
        status=int(result.status),
        lost_text=result.lost_text,
        truncated=result.truncated,
        shortened=result.shortened,
        error=result.error,
        n_best=found if several else None,
    )


async def _lines(service: Service, job: Job) -> AsyncIterator[str]:
    """They are ASCII, so no reader finds a line break inside one."""
    first = {"notices": job.notices}
    remaining = sum(len(source.rows) or 1 for source in job.sources)
    try:
        async for index, result in service.stream(job):
            remaining -= 1
            output = _output(result).model_dump(exclude_none=True)
            yield json.dumps({"index": index, "remaining": remaining, **output, **first}) + "\n"
            first = {}
    except Exception as error:  # the status code has gone out already
        yield json.dumps({"error": failure(error)}) + "\n"
