"""Who may call the server."""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from keras_seq2seq.serving.refusals import refusal, refuse_unread

_OPEN = re.compile(r"/|/health|/docs|/openapi\.json|/(page|swagger)/[\w.-]+")


class Guarded:
    """Middleware that asks for the API key. Without one, it keeps other sites' pages out.

    Any page in the user's browser can post to loopback. It can read the answer too, if it points
    its own host name there. `Origin` gives the first away, and `Host` the second.
    """

    def __init__(self, app: ASGIApp, api_key: str | None, on_loopback: bool) -> None:
        self._app, self._api_key, self._on_loopback = app, api_key, on_loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        if self._api_key is None:
            refused = _foreign(headers, self._on_loopback)
        else:
            refused = None if _OPEN.fullmatch(scope["path"]) else _keyless(headers, self._api_key)
        await (
            refuse_unread(refused, receive, send) if refused else self._app(scope, receive, send)
        )


def _keyless(headers: Headers, api_key: str) -> JSONResponse | None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), api_key.encode()):
        return None
    cause = "The API key is missing or wrong. Send it in the header Authorization: Bearer KEY."
    return refusal(401, cause, {"WWW-Authenticate": "Bearer"})


def _foreign(headers: Headers, on_loopback: bool) -> JSONResponse | None:
    host, origin = headers.get("host", "localhost").lower(), headers.get("origin")
    if on_loopback and not is_loopback(re.sub(r":\d*$", "", host).strip("[]")):
        cause = f"The header Host is {host!r:.80}. Use localhost, or give the server an API key."
        return refusal(403, cause)
    # A proxy may change `Host`. No page can set this, and browsers send it on HTTPS or loopback.
    is_own = headers.get("sec-fetch-site") == "same-origin"
    if origin is not None and origin.lower().partition("://")[2] != host and not is_own:
        cause = f"The request comes from a page of another site, {origin!r:.80}."
        return refusal(403, f"{cause} Behind a proxy, give the server an API key.")
    return None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
