"""Requests, pages and event streams, on the standard library alone."""

import json
import re
import urllib.error
import urllib.parse
import urllib.request
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from email.message import Message
from http.client import HTTPException, HTTPResponse
from typing import Any

from ._errors import DroverError, DroverWarning

Fields = Mapping[str, object]

# This is three of the server's keep-alives, and more than its longest wait. A connection that is silent for so long is dead.
SILENCE = 45.0
# The server takes this long for a request that carries files.
TRANSFER = 300.0
MAX_ERROR_BYTES = 1 << 20


def path(template: str, *ids: str) -> str:
    """Put each id in the place of a {}, so that it stays one segment."""
    if not all(ids):
        raise DroverError("an id is empty: give one", "invalid")
    # Dots are escaped, since a segment of ".." would name the parent path.
    return template.format(*(urllib.parse.quote(id, safe="").replace(".", "%2E") for id in ids))


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the token to another address."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Server:
    """One server, with the token for it."""

    def __init__(self, url: str, token: str) -> None:
        parts = urllib.parse.urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise DroverError("the server needs a URL such as https://drover.example.com: set DROVER_URL", "invalid")
        self.token = token.strip()
        if not re.fullmatch(r"[ -~]+", self.token):
            raise DroverError("the server needs a token, on one line: set DROVER_API_TOKEN", "unauthorized")
        # People paste the API's address as often as the server's own.
        host = parts.netloc.rpartition("@")[2]
        self.url = f"{parts.scheme}://{host}{parts.path.rstrip('/').removesuffix('/v1')}"
        self._has_replied = False
        self._opener = urllib.request.build_opener(_NoRedirects)

    def may_return(self, error: DroverError) -> bool:
        """Whether to wait for the server. If it has never replied, a wrong address is likelier than an outage."""
        return error.temporary and self._has_replied

    @contextmanager
    def open(
        self, method: str, path: str, query: Fields | None = None, body: Fields | None = None, timeout: float = SILENCE
    ) -> Iterator[HTTPResponse]:
        """Make a request, without the fields that are None. Any failure to read the reply is a DroverError too."""
        encoded = urllib.parse.urlencode(_given(query or {}))
        request = urllib.request.Request(f"{self.url}{path}?{encoded}".removesuffix("?"), method=method)
        request.add_header("Authorization", f"Bearer {self.token}")
        request.add_header("User-Agent", "drover-python")
        if body is not None:
            request.data = json.dumps(_given(body), allow_nan=False).encode()
            request.add_header("Content-Type", "application/json")
        try:
            try:
                response: HTTPResponse = self._opener.open(request, timeout=timeout)
            except urllib.error.HTTPError as refusal:
                with refusal:
                    _check_headers(refusal.code, refusal.headers)
                    raise self._error(refusal.code, refusal.read(MAX_ERROR_BYTES)) from None
            self._has_replied = True
            with response:
                _check_headers(response.status, response.headers)
                for warning in response.headers.get_all("Drover-Warning", []):
                    warnings.warn(urllib.parse.unquote(warning), DroverWarning, stacklevel=5)
                yield response
        except (OSError, HTTPException) as cause:
            reason = getattr(cause, "reason", cause)
            raise DroverError(f"the connection to {self.url} failed: {reason!r}", "unreachable") from cause

    def call(
        self, method: str, path: str, query: Fields | None = None, body: Fields | None = None, timeout: float = SILENCE
    ) -> Any:
        with self.open(method, path, query, body, timeout) as response:
            return self._decode(response)

    def items(self, path: str, query: Fields) -> Iterator[Any]:
        """Yield a list's items, and fetch each page when it is needed."""
        while True:
            with self.open("GET", path, query) as response:
                page = self._decode(response)
                cursor = re.search(r"[?&]cursor=([^&>]+)", response.headers.get("Link", ""))
            yield from page
            if not cursor:
                return
            query = {**query, "cursor": urllib.parse.unquote_plus(cursor[1])}

    def events(self, path: str, query: Fields) -> Iterator[tuple[str, Any]]:
        """Yield the name and the data of each server-sent event that arrives whole, until the connection ends."""
        with self.open("GET", path, query) as response:
            if response.headers.get_content_type() != "text/event-stream":
                raise self._not_drover(response.status)
            fields: dict[bytes, bytes] = {}
            for line in response:
                if line.strip():
                    name, _, value = line.partition(b":")
                    fields[name] = value.strip()
                    continue
                if b"data" in fields:
                    yield fields.get(b"event", b"").decode(), json.loads(fields[b"data"])
                fields = {}

    def chunks(self, path: str, query: Fields) -> Iterator[bytes]:
        """Yield a download. One that breaks off is an error."""
        with self.open("GET", path, query, timeout=TRANSFER) as response:
            while chunk := response.read(1 << 20):
                yield chunk
            # Reading in pieces does not check the Content-Length.
            if response.length:
                raise HTTPException(f"the last {response.length} bytes did not come")

    def _decode(self, response: HTTPResponse) -> Any:
        try:
            return json.loads(response.read())
        except ValueError:
            raise self._not_drover(response.status) from None

    def _error(self, status: int, body: bytes) -> DroverError:
        try:
            problem = json.loads(body)
            error = DroverError(problem["error"], problem["code"], status, problem.get("id"))
        except (ValueError, KeyError, TypeError):
            if status in (502, 503, 504):
                return DroverError(f"a proxy cannot reach {self.url}: it answered {status}", "unreachable", status)
            return self._not_drover(status)
        self._has_replied = True
        return error

    def _not_drover(self, status: int) -> DroverError:
        message = f"{self.url} answered {status}, but not as drover does: check the address, and any proxy before it"
        return DroverError(message, "not_drover", status)


def _check_headers(status: int, headers: Message) -> None:
    """http.client takes a reply that was cut within its headers for a whole one with no body."""
    if not headers.get("Content-Length") and headers.get("Transfer-Encoding") != "chunked":
        raise HTTPException(f"a reply with status {status} broke off in its headers")


def _given(fields: Fields) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}
