"""TF Serving's REST API, for an exported SavedModel's `serving_default` and `translate`."""

import asyncio
import base64
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import Field

from keras_seq2seq.errors import InputError
from keras_seq2seq.serving.bodies import Body, documented, read
from keras_seq2seq.serving.service import Service

_SIGNATURE = "serving_default"
_OUTPUTS = {
    "text": "DT_STRING",
    "score": "DT_FLOAT",
    "status": "DT_INT64",
    "lost_text": "DT_STRING",
}


class Prediction(Body):
    instances: list[Any] | None = Field(None, description='texts, or a {"text": ...} for each')
    inputs: Any = Field(None, description='texts, or {"text": [...]}')
    signature_name: str = _SIGNATURE


def router(service: Service, names: Sequence[str], version: str) -> APIRouter:
    """The model answers to each of `names`, and is documented under the first."""
    signatures = _signatures(service.framing)

    async def status(request: Request) -> dict[str, Any]:
        served_name(request)
        fine = {"error_code": "OK", "error_message": ""}
        return {
            "model_version_status": [{"version": version, "state": "AVAILABLE", "status": fine}]
        }

    async def metadata(request: Request) -> dict[str, Any]:
        described = {name: _described(name, scalars) for name, scalars in signatures.items()}
        return {
            "model_spec": {"name": served_name(request), "signature_name": "", "version": version},
            "metadata": {"signature_def": {"signature_def": described}},
        }

    async def predict(request: Request) -> JSONResponse:
        """`instances` gives `predictions`, an object for each text. `inputs` gives `outputs`, a
        list for each of `text`, `score`, `status` and `lost_text`.
        """
        served_name(request)
        body = await read(request, Prediction)
        options = _options(body, signatures)
        job = await asyncio.to_thread(service.job, _texts(body), options)
        rows = [
            (each.hypotheses[0].text, each.hypotheses[0].score, int(each.status), each.lost_text)
            for each in await service.results(job)
        ]
        if body.instances:
            predictions = [dict(zip(_OUTPUTS, row, strict=True)) for row in rows]
            return JSONResponse({"predictions": predictions})
        columns = {name: [row[i] for row in rows] for i, name in enumerate(_OUTPUTS)}
        return JSONResponse({"outputs": columns})

    def served_name(request: Request) -> str:
        name, wanted = (request.path_params.get(key) for key in ("name", "version"))
        if name not in (None, *names) or wanted not in (None, version):
            raise HTTPException(
                404, f"Servable not found. This server has version {version} of {names[0]!r}."
            )
        return name or names[0]

    routes = APIRouter(tags=["TF Serving"])
    example = documented(Prediction, {"instances": ["A dog runs."]})
    for model in names[0], "{name}/versions/{version}", "{name}":
        path, shown = f"/v1/models/{model}", model == names[0]
        routes.post(f"{path}:predict", include_in_schema=shown, openapi_extra=example)(predict)
        routes.get(f"{path}/metadata", include_in_schema=shown)(metadata)
        routes.get(path, include_in_schema=shown)(status)
    return routes


def _signatures(framing: Mapping[str, Any]) -> dict[str, list[str]]:
    """The inputs of each beside `text`, as the model's SavedModel has them."""
    if not ((languages := framing["languages"]) or framing["prefix"]):
        return {_SIGNATURE: []}
    scalars = ["split_sentences", "source_prefix"]
    if languages:
        scalars += ["source_language"] * bool(languages["source"]) + ["target_language"]
    return {_SIGNATURE: [], "translate": scalars}


def _described(signature: str, scalars: Sequence[str]) -> dict[str, Any]:
    inputs = {"text": _tensor(f"{signature}_text", "DT_STRING")}
    for name in scalars:
        dtype = "DT_BOOL" if name == "split_sentences" else "DT_STRING"
        inputs[name] = _tensor(f"{signature}_{name}", dtype, rank=0)
    return {
        "inputs": inputs,
        "outputs": {name: _tensor(name, dtype) for name, dtype in _OUTPUTS.items()},
        "method_name": "tensorflow/serving/predict",
        "defaults": {},
    }


def _tensor(name: str, dtype: str, rank: int = 1) -> dict[str, Any]:
    shape = {"dim": [{"size": "-1", "name": ""}] * rank, "unknown_rank": False}
    return {"dtype": dtype, "tensor_shape": shape, "name": f"{name}:0"}


def _options(body: Prediction, signatures: Mapping[str, list[str]]) -> dict[str, Any]:
    """Takes the signature's scalars out of `inputs`. An empty string means the server's own."""
    if (scalars := signatures.get(body.signature_name or _SIGNATURE)) is None:
        raise InputError(
            f"There is no signature {body.signature_name!r:.80}, only {' and '.join(signatures)}. "
            "/v1/generate takes every option."
        )
    if scalars and not (isinstance(body.inputs, dict) and body.inputs.keys() == {"text", *scalars}):
        raise InputError(f"translate needs inputs with the keys text, {', '.join(scalars)}.")
    given = {name.replace("source_prefix", "prefix"): body.inputs.pop(name) for name in scalars}
    return {name: value for name, value in given.items() if value != ""}


def _texts(body: Prediction) -> list[str | bytes]:
    if (body.instances is None) == (body.inputs is None):
        raise InputError("The body needs either instances or inputs.")
    if body.instances == []:
        raise InputError("instances is empty.")
    if body.instances:
        return [_text(_named(x), f"instances[{i}]") for i, x in enumerate(body.instances)]
    if not isinstance(column := _named(body.inputs), list):
        raise InputError('inputs must be a list of texts, or {"text": [...]} with no other key.')
    return [_text(x, f"inputs[{i}]") for i, x in enumerate(column)]


def _named(value: Any) -> Any:
    """The only input's name may be left out."""
    return value["text"] if isinstance(value, dict) and value.keys() == {"text"} else value


def _text(value: Any, place: str) -> str | bytes:
    match value:
        case str():
            return value
        case {"b64": str(encoded)} if len(value) == 1:
            try:
                return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
            except ValueError:
                raise InputError(f"{place} is not valid base64.") from None
    raise InputError(
        f'{place} must be a string or {{"b64": ...}}, and the only input is "text"; '
        f"got {value!r:.80}."
    )
