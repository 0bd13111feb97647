"""The live page: static files, and one JSON snapshot that every open page shares.

All of it runs on the clients' threads, and only while a page is open.
"""

import math
import threading
import time
from collections.abc import Mapping
from importlib.resources import files

import msgspec
import numpy as np

from sensord.dsp.spectrum import spectrum_dbfs
from sensord.outputs.http import Response, Route
from sensord.outputs.vitals import STALE_S, Vitals
from sensord.outputs.web.advice import GainAdvisor

SNAPSHOT_S = 0.2
"""A snapshot is reused for this long, so that ten pages cost little more than one."""

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'"}


def routes(vitals: Vitals) -> dict[str, Route]:
    static = {
        f"/{file.name}".removesuffix("index.html"): _constant(file.read_bytes(), _TYPES[suffix])
        for file in files(__package__).joinpath("static").iterdir()
        if (suffix := file.name.rpartition(".")[2]) in _TYPES
    }
    return static | {"/live.json": _Live(vitals)}


def _constant(body: bytes, kind: str) -> Route:
    response = Response(body, f"{kind}; charset=utf-8", headers=_POLICY)
    return lambda _: response


class _Live:
    """``?channel=NAME`` chooses whose covariance matrix comes with the snapshot."""

    def __init__(self, vitals: Vitals) -> None:
        self._vitals = vitals
        self._advisor = GainAdvisor()
        self._lock = threading.Lock()
        self._shared = msgspec.Raw()
        self._due_s = -math.inf

    def __call__(self, query: Mapping[str, str]) -> Response:
        with self._lock:
            if (now_s := time.monotonic()) >= self._due_s:
                self._shared, self._due_s = self._snapshot(now_s), now_s + SNAPSHOT_S
        body = {"sensor": self._shared, "covariance": self._covariance(query.get("channel"))}
        return Response(msgspec.json.encode(body), "application/json")

    def _snapshot(self, now_s: float) -> msgspec.Raw:
        vitals = self._vitals
        status, trouble = vitals.status, vitals.trouble()
        samples = None if now_s - vitals.updated_s > STALE_S else vitals.samples
        spectrum = None if samples is None else spectrum_dbfs(samples)
        if spectrum is not None and (panorama := vitals.panorama):
            spectrum = panorama()
        verdicts, advice = self._advisor.judge(status, samples, now_s)
        snapshot = {
            "trouble": trouble,
            "status": status,
            "events": vitals.events,
            "clips": [x for x in vitals.events if x.clip] + [x for x in vitals.signals if x.clip],
            "spectrum_dbfs": None if spectrum is None else spectrum.round(1).tolist(),
            "verdicts": verdicts,
            "advice": advice,
        }
        return msgspec.Raw(msgspec.json.encode(snapshot))

    def _covariance(self, name: str | None) -> list[list[float]] | None:
        """Magnitudes, over the strongest antenna's power. What is not finite becomes null."""
        names = [channel.name for channel in self._vitals.status.channels]
        matrix = self._vitals.covariance(names.index(name)) if name in names else None
        if matrix is None:
            return None
        magnitudes = np.abs(matrix).astype(np.float64)
        strongest = magnitudes[np.isfinite(magnitudes)].max(initial=0)
        return (magnitudes / strongest).round(3).tolist() if strongest else None
