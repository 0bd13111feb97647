import json
import os
import resource
import subprocess
import sys

import pytest

from sensord.jit.compile_workers import WORKER_BYTES, count_workers
from tests.support.command import limit

KERNELS = """
from sensord.jit import kernel

@kernel
def shared():
    return 1

@kernel
def two():
    return shared() + 1

@kernel
def three():
    return shared() + 2

def recipe():
    print("a plug-in's remark")
    return [two, three]
"""
USER = """
import json
from kernels import recipe, three, two
from numba.core.event import install_recorder
from sensord.jit.compiling import on_all_cores

reports = []
with on_all_cores({}, reports.append), install_recorder("numba:run_pass") as passes:
    assert (two(), three()) == (2, 3)
loaded = len({{"two", "three"}} - {{event.data["qualname"] for _, event in passes.buffer}})
print(json.dumps([loaded, vars(reports[-1]) if reports else None]))
"""


@pytest.fixture
def run(tmp_path):
    """Returns how many kernels the caller did not compile itself, and the last report."""
    (tmp_path / "kernels.py").write_text(KERNELS)

    def run(recipe="recipe", **options):
        (tmp_path / "user.py").write_text(USER.format(recipe))
        command = [sys.executable, "-B", tmp_path / "user.py"]
        return json.loads(subprocess.check_output(command, **options))

    return run


def test_workers_fill_the_cache_and_a_full_one_needs_none(run):
    assert run() == [2, {"cache_warmers": 2, "warmed": 2, "kernels": 4}]
    assert run() == [2, None]


@pytest.mark.parametrize("recipe", ["lambda: [two]", "object"], ids=["no pickle", "an error"])
def test_the_caller_compiles_what_workers_could_not_and_still_reports(run, recipe):
    assert run(recipe) == [0, {"cache_warmers": 0, "warmed": 0, "kernels": 3}]


def test_a_cache_that_takes_nothing_only_costs_time(run):
    assert run(preexec_fn=limit(resource.RLIMIT_FSIZE, 2000))[0] == 0


@pytest.mark.parametrize(
    ("available", "limits", "workers"),
    [
        (100, {}, 8),
        (3.5, {}, 3),
        (100, {"a.slice/b.service/memory.max": 3.5}, 2),
        (100, {"a.slice/b.service/memory.max": 9, "a.slice/memory.high": 5.5}, 4),
        (100, {"memory.max": 1}, 1),
    ],
)
def test_workers_are_as_many_as_cores_and_memory_allow(
    tmp_path, monkeypatch, available, limits, workers
):
    """Sizes are in workers. One's worth is in use, and cached files do not count."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    files = {
        "proc/meminfo": f"MemFree: 1 kB\nMemAvailable:   {available * WORKER_BYTES / 1024:.0f} kB",
        "proc/self/cgroup": "0::/a.slice/b.service\n",
    }
    for group in ("", "a.slice/", "a.slice/b.service/"):
        files[f"sys/fs/cgroup/{group}memory.max"] = "max\n"
        files[f"sys/fs/cgroup/{group}memory.stat"] = f"anon {WORKER_BYTES}\nfile {10**10}\n"
    files |= {f"sys/fs/cgroup/{name}": f"{n * WORKER_BYTES:.0f}\n" for name, n in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert count_workers(tmp_path) == workers
