"""The live page's addresses. They run on the clients' threads, and only while a page is open."""

from collections.abc import Callable, Mapping
from importlib.resources import files

import msgspec

from sensord.errors import InputError
from sensord.sinks.http import Response, Route
from sensord.sinks.vitals import Vitals
from sensord.web.heard import HasClip
from sensord.web.journal import Journal
from sensord.web.live import Live
from sensord.web.past.answers import HistoryPath, Past
from sensord.web.tables import PageTables

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'"}


def routes(
    vitals: Vitals,
    journal: Journal,
    history: HistoryPath | None = None,
    has_clip: HasClip | None = None,
) -> dict[str, Route]:
    """``journal`` must be among the daemon's sinks, after the one that saves clips."""
    static = {
        f"/{file.name}".removesuffix("index.html"): _constant(file.read_bytes(), _TYPES[suffix])
        for file in files(__package__).joinpath("static").iterdir()
        if (suffix := file.name.rpartition(".")[2]) in _TYPES
    }
    has_clip = has_clip or (lambda _: False)
    past = Past(vitals, journal, history, has_clip)
    return static | {
        "/live.json": _json(Live(vitals, journal).answer),
        "/tables.json": _json(PageTables(vitals, journal, has_clip).answer),
        "/emitters.json": _json(past.emitters),
        "/past.json": _json(past.answer),
    }


def _constant(body: bytes, kind: str) -> Route:
    response = Response(body, f"{kind}; charset=utf-8", headers=_POLICY)
    return lambda _: response


def _json(answer: Callable[[Mapping[str, str]], object]) -> Route:
    def route(query: Mapping[str, str]) -> Response:
        try:
            return Response(msgspec.json.encode(answer(query)), "application/json")
        except InputError as error:
            return Response(f"{error}\n".encode(), status=400)

    return route
