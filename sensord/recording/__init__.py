"""Recordings on disk: SigMF, raw IQ, WAV, SDRangel and NumPy to read, and SigMF to write."""

from sensord.recording.layout import Annotation, Recording
from sensord.recording.opening import open_recording
from sensord.recording.pipe import Pipe, is_pipe
from sensord.recording.provenance import describe_provenance
from sensord.recording.reader import Reader
from sensord.recording.writer import Writer

__all__ = [
    "Annotation",
    "Pipe",
    "Reader",
    "Recording",
    "Writer",
    "describe_provenance",
    "is_pipe",
    "open_recording",
]
