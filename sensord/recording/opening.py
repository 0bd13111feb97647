"""Opening a recording: telling its format, by its first bytes before its name."""

from collections.abc import Callable
from pathlib import Path

from sensord.errors import InputError
from sensord.recording import npy, raw, sdriq, wav
from sensord.recording.containers import ARCHIVES, READ_ERRORS, unreadable
from sensord.recording.contents import Contents, is_compressed
from sensord.recording.layout import Recording
from sensord.recording.metadata import DATA, META
from sensord.recording.settling import settle
from sensord.recording.sigmf import read_sigmf

_HEADERS: dict[str, Callable[[bytes], bool]] = {
    "wav": wav.has_header,
    "npy": npy.has_header,
    "sdriq": sdriq.has_header,
}
_FOREIGN = (
    # The offset, the bytes there, and what to say.
    (0, b"PK\x03\x04", "a zip or .npz archive: unpack it, and give one recording"),
    (257, b"ustar", "a tar archive: unpack it, or name it .sigmf and drop --format"),
    (0, b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive: unpack it"),
    (0, b"Rar!\x1a\x07", "a RAR archive: unpack it"),
    (0, b"\x28\xb5\x2f\xfd", "compressed with zstd: unpack it"),
    (0, b"\x1f\x8b\x08", "compressed twice: unpack it"),
    (0, b"fLaC", "FLAC: convert it to WAV"),
    (0, b"riff\x2e\x91\xcf\x11", "Wave64: convert it to WAV"),
    (0, b"MATLAB ", "a MATLAB file: save its samples as cf32"),
    (0, b"\x89HDF\r\n", "HDF5: save its samples as cf32"),
)
MAGIC_BYTES = max(offset + len(magic) for offset, magic, _ in _FOREIGN)


def is_bare(head: bytes) -> bool:
    """Whether the first `MAGIC_BYTES` show no header, archive or compression."""
    return not (
        is_compressed(head)
        or any(found(head) for found in _HEADERS.values())
        or any(head.startswith(magic, offset) for offset, magic, _ in _FOREIGN)
    )


def open_recording(
    path: Path,
    *,
    sample_rate_hz: float | None = None,
    center_hz: float | None = None,
    format: str | None = None,
    antennas: int | None = None,
    every_tuning: bool = False,
) -> Recording:
    """Read what a file says about itself. The arguments take precedence. Raises InputError.

    Of several tunings it takes the first, unless ``center_hz`` or ``every_tuning`` says otherwise.
    """
    try:
        if not path.exists() and (meta := Path(f"{path}{META}")).exists():
            path = meta
        size = path.stat().st_size
        if not path.is_file():
            raise InputError("it is not a regular file: give the path of one recording")
        if not size:
            raise InputError("it is empty: check that the recording or the copy finished")
        format = format.lower().removeprefix(".") if format else None
        if format and path.name.lower().endswith(META):
            raise InputError("SigMF metadata states the format itself: drop --format")
        if not format and path.name.lower().endswith((META, DATA, *ARCHIVES)):
            recording = read_sigmf(path, sample_rate_hz)
        else:
            recording = _read_single(Contents(path), format, antennas)
        if antennas not in (None, recording.antennas):
            raise InputError(
                f"it has {recording.antennas} antennas, not {antennas}: drop --antennas"
            )
        return settle(recording, sample_rate_hz, center_hz, every_tuning and center_hz is None)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file: check the path") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except READ_ERRORS as error:
        raise unreadable(path, error) from None


def _read_single(contents: Contents, format: str | None, antennas: int | None) -> Recording:
    """A header counts whatever the name or ``format`` says, so that it is never read as samples."""
    for offset, magic, advice in _FOREIGN:
        if contents.head.startswith(magic, offset):
            raise InputError(f"it is {advice}")
    extension = Path(contents.name).suffix.lower()
    if extension == META or (extension == DATA and not format):
        raise InputError("it is half of a SigMF pair: unpack it, and keep the two together")
    header = next((kind for kind, found in _HEADERS.items() if found(contents.head)), None)
    match header or format or extension[1:]:
        case "wav":
            recording = wav.read_wav(contents)
        case "npy":
            recording = npy.read_npy(contents, antennas)
        case "sdriq":
            recording = sdriq.read_sdriq(contents)
        case "iqf":
            raise InputError(
                "it holds KrakenSDR frames: turn them into SigMF with `sensord record`, from a "
                'configuration with driver = "file"'
            )
        case _:
            return raw.read_raw(contents, format, 1 if antennas is None else antennas)
    if header and format not in (None, header) and raw.FORMATS.get(format) != recording.encoding:
        raise InputError(f"its {header} header states a format other than {format}: drop --format")
    return recording
