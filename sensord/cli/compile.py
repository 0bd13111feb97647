"""``sensord compile``: fill the kernel cache, so that the daemon's next start is quick."""

from pathlib import Path
from typing import Annotated

import typer

from sensord.cli import options
from sensord.daemon.kernels import load_kernels
from sensord.errors import SensordError
from sensord.jit.kernel_cache import KernelCache
from sensord.sensor import Sensor


def command(config_file: Annotated[Path | None, typer.Argument(metavar="CONFIG")] = None) -> None:
    """Compile the kernels that `sensord run CONFIG` needs. No radio, port or broker is opened.

    Run it as the daemon's user, with the same NUMBA_CACHE_DIR. A daemon that is running goes on.
    """
    config = options.configure(config_file, signals=None if config_file else True)
    config = options.with_scene_channels(config)
    expected = config.describe_source()
    load_kernels(config, Sensor(expected, config) if expected else None)
    if KernelCache.failing:
        raise SensordError("the cache is not filled: make room, or set another NUMBA_CACHE_DIR")
