"""A third party's package, built and installed by pip."""

import shutil
import subprocess
import sys


def install(project, folder):
    """Return the folder to put on the path."""
    source = shutil.copytree(project, folder / "source")
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", *offline]
    subprocess.run([*pip, "--target", folder / "site", source], check=True)
    return folder / "site"
