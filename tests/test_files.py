"""What becomes of the owner and the permissions of a file that is replaced."""

import os
import stat
import tempfile
from pathlib import Path

import numpy as np
import pytest

from sensord.errors import InputError
from sensord.frames import IQBlock, StreamInfo
from sensord.recording import Annotation, Writer, open_recording
from sensord.recording.annotating import AnnotatedFile

NOBODY = 65534


def record(meta):
    with Writer(meta, StreamInfo(1, 1e5, 1e6), overwrite=True) as writer:
        writer.write(IQBlock(np.ones((1, 100), np.complex64), 0))


def annotate(meta):
    AnnotatedFile(open_recording(meta), meta, False).write([Annotation(1, 9, "box", 1e6, 1.01e6)])


def access(path):
    status = path.stat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


@pytest.fixture
def meta():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        record(path := Path(folder, "r.sigmf-meta"))
        yield path


@pytest.mark.parametrize("rewrite", [annotate, record])
def test_the_owner_the_group_and_the_permissions_are_kept(meta, rewrite):
    """Without root, a file can be given only to another of one's own groups."""
    user = os.geteuid()
    owner = (user, [os.getegid(), *os.getgroups()][-1]) if user else (NOBODY, NOBODY)
    os.chown(meta, *owner)
    meta.chmod(0o640)
    rewrite(meta)
    assert access(meta) == (*owner, 0o640)


@pytest.mark.parametrize("rewrite", [annotate, record])
def test_a_read_only_file_is_refused(meta, rewrite):
    meta.chmod(0o444)
    before = {file: (file.stat().st_ino, file.read_bytes()) for file in meta.parent.iterdir()}
    with pytest.raises(InputError, match="read-only"):
        rewrite(meta)
    assert before == {f: (f.stat().st_ino, f.read_bytes()) for f in meta.parent.iterdir()}


def test_a_file_that_this_user_may_write_and_not_own_stays_its_owners(meta, monkeypatch):
    """Root tries it as another user. Anyone else is made to seem one."""
    annotate(meta)  # everything is imported while it can be read
    record(meta)
    meta.chmod(0o666)
    meta.with_suffix(".sigmf-data").chmod(0o444)
    before, inode, user = access(meta), meta.stat().st_ino, os.geteuid()
    if user:
        monkeypatch.setattr("sensord.files.inherit_access", lambda *_: False)
    os.seteuid(user or NOBODY)
    try:
        annotate(meta)
    finally:
        os.seteuid(user)
    assert (access(meta), meta.stat().st_ino) == (before, inode)
    assert "box" in meta.read_text() and len([*meta.parent.iterdir()]) == 2
