"""Who may call the server, letting a request into the queue, and ending it if its client leaves."""

import asyncio
import hmac
import ipaddress
import re
from contextlib import AsyncExitStack, suppress
from tempfile import SpooledTemporaryFile
from typing import IO

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keras_seq2seq.serving.bodies import check_size, failure, refusal
from keras_seq2seq.serving.limits import CLIENT_SECONDS, MAX_BODY_BYTES, SLOWEST_UPLOAD
from keras_seq2seq.serving.metrics import Metrics, ends_answer

_OPEN = re.compile(r"/|/health|/docs|/openapi\.json|/(page|swagger)/[\w.-]+")
_DRAIN_SECONDS = 2


class Admitting:
    """Middleware. A POST gets a place in the queue once it is whole, so a slow one holds none."""

    def __init__(
        self,
        app: ASGIApp,
        api_key: str | None,
        on_loopback: bool,
        max_queue: int,
        max_bytes: int,
        metrics: Metrics,
    ) -> None:
        self._app, self._api_key, self._on_loopback = app, api_key, on_loopback
        self._max_queue, self._max_bytes, self._places = max_queue, max_bytes, set[object]()
        metrics.queued_requests.set_function(lambda: len(self._places))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with AsyncExitStack() as cleanup:  # a route may add to it, however the request ends
            scope.setdefault("state", {})["cleanup"] = cleanup
            await self._admit(scope, receive, send)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, body = Request(scope, receive), None
        try:
            if self._api_key is None:
                _check_site(request.headers, self._on_loopback)
            elif not _OPEN.fullmatch(scope["path"]):
                _check_key(request.headers, self._api_key)
            if request.method == "POST":
                check_size(int(request.headers.get("content-length", 0)), self._max_bytes)
                self._check_room()
                body = await _body(request, self._max_bytes)
                self._check_room()  # it may have filled up meanwhile
        except ClientDisconnect:
            return None
        except HTTPException as error:
            refused = refusal(scope["path"], error.status_code, error.detail, error.headers)
            if body is None:
                return await _refuse_unread(refused, receive, send)
            return await refused(scope, receive, send)
        if body is None:
            return await self._app(scope, receive, send)
        return await self._hold_place(scope, body, receive, send)

    def _check_room(self) -> None:
        if len(self._places) >= self._max_queue:
            cause = "The server's queue is full. Try again shortly."
            raise HTTPException(503, cause, {"Retry-After": "1"})

    async def _hold_place(
        self, scope: Scope, body: IO[bytes], receive: Receive, send: Send
    ) -> None:
        async def sending(message: Message) -> None:
            await send(message)
            if ends_answer(message):  # or the client's next request could find its own place taken
                self._places.discard(work)

        work = asyncio.create_task(self._answer(scope, body, sending))
        self._places.add(work)
        leaving = asyncio.ensure_future(receive())  # after the body, only a disconnect can come
        try:
            await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._places.discard(work)
            work.cancel()
            leaving.cancel()

    async def _answer(self, scope: Scope, body: IO[bytes], send: Send) -> None:
        size, ended = body.tell(), False
        body.seek(0)

        async def receive() -> Message:
            nonlocal ended
            if ended:
                await asyncio.Future()  # `_hold_place` waits for the disconnect
            chunk = body.read(MAX_BODY_BYTES)
            if ended := body.tell() >= size:
                body.close()
            return {"type": "http.request", "body": chunk, "more_body": not ended}

        try:
            await self._app(scope, receive, send)
        except Exception as error:  # uvicorn would log its message
            await refusal(scope["path"], 500, failure(error))(scope, receive, send)


def _check_key(headers: Headers, api_key: str) -> None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    is_right = hmac.compare_digest(given.strip().encode(), api_key.encode())
    if scheme.lower() != "bearer" or not is_right:
        cause = "The API key is missing or wrong. Send it in the header Authorization: Bearer KEY."
        raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})


def _check_site(headers: Headers, on_loopback: bool) -> None:
    """Any page in the user's browser can post to loopback. It can read the answer too, if it points
    its own host name there. `Origin` gives the first away, and `Host` the second.
    """
    host, origin = headers.get("host", "localhost").lower(), headers.get("origin")
    if on_loopback and not is_loopback(re.sub(r":\d*$", "", host).strip("[]")):
        cause = f"The header Host is {host!r:.80}. Use localhost, or give the server an API key."
        raise HTTPException(403, cause)
    # A proxy may change `Host`. No page can set this, and browsers send it on HTTPS or loopback.
    is_own = headers.get("sec-fetch-site") == "same-origin"
    if origin is not None and origin.lower().partition("://")[2] != host and not is_own:
        cause = f"The request comes from a page of another site, {origin!r:.80}."
        raise HTTPException(403, f"{cause} Behind a proxy, give the server an API key.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _body(request: Request, limit: int) -> IO[bytes]:
    """A large one goes to disk, and may take longer."""
    body = request.state.cleanup.enter_context(SpooledTemporaryFile(MAX_BODY_BYTES))  # noqa: SIM115
    start, seconds = asyncio.get_running_loop().time(), float(CLIENT_SECONDS)
    try:
        async with asyncio.timeout(seconds) as timeout:
            async for chunk in request.stream():
                check_size(body.tell() + len(chunk), limit)
                body.write(chunk)
                seconds = CLIENT_SECONDS + max(body.tell() - MAX_BODY_BYTES, 0) / SLOWEST_UPLOAD
                timeout.reschedule(start + seconds)
    except TimeoutError:
        raise HTTPException(408, f"The body took over {seconds:.0f} s to arrive.") from None
    return body


async def _refuse_unread(response: JSONResponse, receive: Receive, send: Send) -> None:
    """Answers at once, and lets the client finish its body before the connection closes.

    Closing on unread bytes resets a connection, and the client would never see the answer.
    """
    headers = [*response.raw_headers, (b"connection", b"close")]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(TimeoutError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            while (await receive()).get("more_body"):
                pass
    await send({"type": "http.response.body"})
