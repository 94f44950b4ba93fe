"""What /metrics tells Prometheus. No label comes from a client, so their number is fixed."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_CLIENT_LEFT = 499  # nginx's code


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        own: dict = {"namespace": "keras_seq2seq", "registry": self.registry}
        self.requests = Counter("requests", "Requests that have ended", ["route", "code"], **own)
        self.request_seconds = Histogram(
            "request_seconds", "Time to a whole answer of 200", ["route"], buckets=_SECONDS, **own
        )
        self.queued_requests = Gauge("queued_requests", "Accepted and not yet answered", **own)
        self.waiting_sentences = Gauge("waiting_sentences", "Not yet in a batch", **own)
        self.audio_seconds = Counter("audio_seconds", "Audio that has been transcribed", **own)
        self.batch_sentences = Histogram(
            "batch_sentences", "Sentences in a batch", buckets=[2**i for i in range(8)], **own
        )


class Measured:
    """Middleware that counts and times requests."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status, code = time.monotonic(), 0, _CLIENT_LEFT

        async def noting(message: Message) -> None:
            nonlocal status, code
            status = message.get("status", status)
            if ends_answer(message):
                code = status
            await send(message)

        await self._app(scope, receive, noting)
        endings = {"/v1/generate": "generate", ":predict": "predict"}
        endings |= {"/audio/transcriptions": "transcribe", "/audio/translations": "transcribe"}
        route = next((x for end, x in endings.items() if scope["path"].endswith(end)), "other")
        self._metrics.requests.labels(route, code).inc()
        if code == 200:
            self._metrics.request_seconds.labels(route).observe(time.monotonic() - start)


def ends_answer(message: Message) -> bool:
    return message["type"] == "http.response.body" and not message.get("more_body")
