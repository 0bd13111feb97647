"""SigMF metadata for a recording of another format, whose samples stay where they are."""

from sensord.errors import InputError
from sensord.recording.layout import UNSTATED, Recording
from sensord.recording.metadata import VERSION, Capture, Global, Metadata, format_time_ns

_HEAD_BYTES = 512


def describe(recording: Recording) -> Metadata:
    """A file with a header or a trailer is what SigMF calls a non-conforming dataset."""
    if obstacle := _obstacle(recording):
        raise InputError(f"{recording.path} cannot be annotated, as {obstacle}")
    encoding, (segment,) = recording.encoding, recording.segments
    order = "" if encoding.size == 1 else "_be" if encoding.byte_order == ">" else "_le"
    end = segment.byte_offset + segment.count * 2 * encoding.size * recording.antennas
    trailing_bytes = recording.path.stat().st_size - end
    top = Global(
        f"c{encoding.kind}{8 * encoding.size}{order}",
        VERSION,
        recording.antennas,
        recording.sample_rate_hz,
        dataset=recording.path.name if segment.byte_offset or trailing_bytes else None,
        trailing_bytes=trailing_bytes,
    )
    capture = Capture(0, header_bytes=segment.byte_offset)
    if recording.center_provenance != UNSTATED:
        capture.frequency = recording.center_hz
    if recording.start_time_ns is not None:
        capture.datetime = format_time_ns(recording.start_time_ns)
    return Metadata(top, [capture])


def _obstacle(recording: Recording) -> str:
    convert = 'convert it with `sensord record`, from a configuration with driver = "file"'
    with recording.path.open("rb") as file, recording.open_data() as samples:
        if file.read(_HEAD_BYTES) != samples.read(_HEAD_BYTES):
            return "it is compressed or in an archive: unpack it"
    if recording.encoding.size == 3:
        return f"SigMF has no 24-bit samples: {convert}"
    if recording.planar:
        return f"SigMF needs the antennas interleaved: {convert}"
    if len(recording.segments) > 1 or recording.segments[0].chunk_samples:
        return f"its samples lie in many chunks: {convert}"
    return ""
