"""A cap on the process's memory, as ``ulimit -v`` or ``ulimit -d`` sets it."""

import resource

from sensord.errors import SensordError

_LEAST_BYTES = {resource.RLIMIT_AS: ("-v", 550_000_000), resource.RLIMIT_DATA: ("-d", 250_000_000)}
"""With less, LLVM and OpenBLAS crash or hang as they load, where no handler can catch it."""


def caps() -> dict[int, int]:
    limits = {kind: resource.getrlimit(kind)[0] for kind in _LEAST_BYTES}
    return {kind: size for kind, size in limits.items() if size != resource.RLIM_INFINITY}


def check_caps() -> None:
    """Call it before NumPy is imported."""
    for kind, size in caps().items():
        flag, least = _LEAST_BYTES[kind]
        if size < least:
            raise SensordError(
                f"memory is capped at {size / 1e6:.0f} MB (ulimit {flag}), and sensord needs "
                f"{least / 1e6:.0f} MB to start: raise the cap"
            )


def explain_shortage(error: Exception) -> str | None:
    """Under a cap, a library that cannot be mapped or a thread that cannot start means the same."""
    text = f"{error} {error.__context__}"
    signs = "failed to map segment", "can't start new thread", "Cannot allocate memory"
    if not (isinstance(error, MemoryError) or (caps() and any(sign in text for sign in signs))):
        return None
    fix = "use fewer channels or antennas, or a shorter window"
    for kind, size in caps().items():
        fix = f"raise the cap of {size / 1e6:.0f} MB (ulimit {_LEAST_BYTES[kind][0]}), or {fix}"
    return f"out of memory: {fix}"
