"""The web application: its routes, its pages, and the middleware round them."""

from collections.abc import Sequence
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from keras_seq2seq.errors import InputError
from keras_seq2seq.serving import generate_route, openai_routes, tf_serving_routes
from keras_seq2seq.serving.admission import Admitting
from keras_seq2seq.serving.bodies import Refusal, refusal
from keras_seq2seq.serving.limits import MAX_BODY_BYTES, MAX_UPLOAD_BYTES
from keras_seq2seq.serving.metrics import Measured, Metrics
from keras_seq2seq.serving.service import Service
from keras_seq2seq.serving.speech import SpeechService
from keras_seq2seq.version import __version__

_PAGE = Path(__file__).with_name("page")
_ONLY_OWN_FILES = {"Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'"}


def make_app(
    service: Service | SpeechService,
    *,
    title: str,
    names: Sequence[str],
    version: str,
    max_queue: int,
    api_key: str | None,
    on_loopback: bool,
) -> FastAPI:
    """`title` is what the page calls the model. Every link is relative, since a proxy may put any
    prefix before the paths.
    """
    app = FastAPIOffline(
        title="keras-seq2seq",
        version=__version__,
        servers=[{"url": "."}],
        docs_url=None,
        redoc_url=None,
        static_url="/swagger",
        exception_handlers={InputError: _bad_request, HTTPException: _refused},
    )
    if isinstance(service, SpeechService):
        own, max_bytes = [openai_routes.router(service, title)], MAX_UPLOAD_BYTES
    else:
        own, max_bytes = [generate_route.router(service, title)], MAX_BODY_BYTES
        own.append(tf_serving_routes.router(service, names, version))
    for routes in (*own, _metrics_router(service.metrics)):
        app.include_router(
            routes,
            # This only gives /docs its field for the key. `Admitting` checks it, before the body.
            dependencies=[Depends(HTTPBearer(auto_error=False))] if api_key else [],
            responses={"default": {"model": Refusal, "description": "A refusal and its cause"}},
        )

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is loaded, however long the queue is."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html", headers=_ONLY_OWN_FILES)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return get_swagger_ui_html(
            title=app.title,
            openapi_url="openapi.json",
            swagger_js_url="swagger/swagger-ui-bundle.js",
            swagger_css_url="swagger/swagger-ui.css",
            swagger_favicon_url="swagger/favicon.png",
        )

    app.mount("/page", StaticFiles(directory=_PAGE))
    # A request meets the last of these first.
    app.add_middleware(Admitting, api_key, on_loopback, max_queue, max_bytes, service.metrics)
    app.add_middleware(Measured, metrics=service.metrics)
    return app


def _metrics_router(own: Metrics) -> APIRouter:
    routes = APIRouter()

    @routes.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(own.registry), media_type=CONTENT_TYPE_LATEST)

    return routes


async def _bad_request(request: Request, error: InputError) -> Response:
    return refusal(request.scope["path"], 400, str(error))


async def _refused(request: Request, error: HTTPException) -> Response:
    cause = error.detail
    if cause in ("Not Found", "Method Not Allowed"):  # the router's own
        cause = f"There is no {request.method} {request.scope['path']!r:.80}. /docs has the routes."
    return refusal(request.scope["path"], error.status_code, cause, error.headers)
