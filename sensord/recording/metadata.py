"""The fields of SigMF metadata that sensord reads and writes, and their checks."""

import json
import logging
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field

from sensord.errors import InputError
from sensord.recording.layout import EPOCH, epoch_ns

log = logging.getLogger(__name__)

META, DATA = ".sigmf-meta", ".sigmf-data"
VERSION = "1.2.0"
GENERATOR = "sensord detect"

Count = Annotated[int, Meta(ge=0, le=1 << 60)]
Hertz = Annotated[float, Meta(ge=-1e15, le=1e15)]


class _Core(msgspec.Struct, omit_defaults=True, rename=lambda name: f"core:{name}"):
    pass


class Global(_Core):
    datatype: str
    version: str = ""
    num_channels: int = 1
    sample_rate: Hertz | None = None
    offset: Count = 0
    dataset: str | None = None
    trailing_bytes: Count = 0
    metadata_only: bool = False
    hw: str | None = None
    description: str | None = None
    recorder: str | None = None
    extensions: list[object] | None = None
    gain_db: float | None = field(default=None, name="sensord:gain_db")
    simulated: bool = field(default=False, name="sensord:simulated")


class Capture(_Core):
    sample_start: Count
    global_index: Count | None = None
    header_bytes: Count = 0
    frequency: Hertz | None = None
    datetime: str | None = None
    gain_db: float | None = field(default=None, name="sensord:gain_db")


class Note(_Core):
    """An annotation as the file has it: its indices count stored samples, and skip the gaps."""

    sample_start: Count
    sample_count: Count | None = None
    label: str | None = None
    freq_lower_edge: Hertz | None = None
    freq_upper_edge: Hertz | None = None
    comment: str | None = None
    generator: object = None
    uuid: object = None

    def signed(self) -> "Note":
        """As a detection. Its UUID is a hash of the rest, so that a later edit shows."""
        edges = [float(edge or 0) for edge in (self.freq_lower_edge, self.freq_upper_edge)]
        content = json.dumps(
            [self.sample_start, self.sample_count, *edges, self.label, self.comment]
        )
        signature = str(uuid.uuid5(uuid.NAMESPACE_OID, content))
        return msgspec.structs.replace(self, generator=GENERATOR, uuid=signature)

    @property
    def is_detection(self) -> bool:
        """Whether sensord wrote it, and nobody has changed it since."""
        return self.generator == GENERATOR and self == self.signed()


class Metadata(msgspec.Struct):
    global_: Global = field(name="global")
    captures: list[Capture] = []
    annotations: list[Note] = []

    @property
    def origin(self) -> int:
        """The index of the first sample. Many writers count from 0, whatever core:offset is."""
        offset = self.global_.offset
        return offset if all(capture.sample_start >= offset for capture in self.captures) else 0


def parse_metadata(path: Path, text: bytes) -> Metadata:
    from sigmf import SigMFFile

    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
        _warn_of_stray_keys(path, document)
        file = SigMFFile(metadata=document, skip_checksum=True)
        parts = {
            "global": file.get_global_info(),
            "captures": file.get_captures(),
            "annotations": file.get_annotations(),
        }
        return msgspec.convert(parts, Metadata, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"correct its SigMF metadata: {error}") from None
    except UnicodeDecodeError:
        raise InputError("its SigMF metadata is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"its SigMF metadata is not valid JSON: correct it ({error})") from None
    except (AttributeError, KeyError, TypeError):
        raise InputError('its metadata is not SigMF: it needs a "global" object') from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON parsers keep the last of a repeated key, which may be the one that was not edited."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for key, value in pairs:
            if value != fields[key]:
                raise InputError(f"its SigMF metadata has two values for {key[:40]!r}: keep one")
    return fields


def _warn_of_stray_keys(path: Path, document: dict[str, Any]) -> None:
    """SigMF allows unknown keys, so one that is misspelt or misplaced would pass unseen."""
    sections: list[tuple[type[msgspec.Struct], list[Any]]] = [
        (Metadata, [document]),
        (Global, [document["global"]]),
        (Capture, document.get("captures") or []),
        (Note, document.get("annotations") or []),
    ]
    strays: dict[str, str] = {}
    for struct, objects in sections:
        keys = {_bare(key): key for key in struct.__struct_encode_fields__}
        for fields in filter(lambda fields: isinstance(fields, dict), objects):
            for key in fields.keys() - keys.values():
                if (meant := keys.get(_bare(key))) and meant not in fields:
                    strays[key] = f"write it as {meant!r}"
                elif struct is Global and key in ("core:frequency", "core:datetime"):
                    strays[key] = 'move it from "global" to a capture'
                elif struct is Capture and key == "core:sample_rate":
                    strays[key] = 'move it from the capture to "global"'
    for key, advice in sorted(strays.items()):
        log.warning("%s: %r in its metadata is ignored: %s", path, key, advice)


def _bare(key: str) -> str:
    """Without its case, punctuation, plural and core namespace."""
    return "".join(filter(str.isalnum, key.lower())).removeprefix("core").removesuffix("s")


def parse_time_ns(text: str) -> int:
    """SigMF times are UTC, so one without a zone is taken as that."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        return epoch_ns(moment.replace(tzinfo=moment.tzinfo or UTC))
    except ValueError:
        raise InputError(
            f"core:datetime is {text[:40]!r}: write it like 2025-01-31T12:00:00Z"
        ) from None


def format_time_ns(time_ns: int) -> str:
    return f"{EPOCH + timedelta(microseconds=time_ns // 1000):%Y-%m-%dT%H:%M:%S.%fZ}"
