"""Building the stand-ins that are written in C and C++."""

import atexit
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest


@functools.cache
def shared_library(source, compiler, header, package, *flags):
    """Compile ``source``, which lies beside this file. Debian's ``package`` has its ``header``."""
    if not shutil.which(compiler) or not Path("/usr/include", header).exists():
        pytest.skip(f"needs {compiler} and Debian's {package}, to build {source}")
    folder = Path(tempfile.mkdtemp(prefix="stand-in"))
    atexit.register(shutil.rmtree, folder)
    library = folder / f"{Path(source).stem}-stand-in.so"
    command = [compiler, "-shared", "-fPIC", Path(__file__).with_name(source), "-o", library]
    subprocess.run([*command, *flags], check=True)
    return str(library)
