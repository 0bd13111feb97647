"""Recordings on disk: SigMF, raw IQ, WAV, SDRangel and NumPy to read, and SigMF to write."""

from sensord.recording.layout import Annotation, Recording
from sensord.recording.opening import open_recording
from sensord.recording.provenance import describe_provenance
from sensord.recording.reader import Reader
from sensord.recording.writer import Writer

__all__ = ["Annotation", "Reader", "Recording", "Writer", "describe_provenance", "open_recording"]
