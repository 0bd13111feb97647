import csv
import shutil
import subprocess
import sys

import pytest
from matplotlib.image import imread

from sensord.cli.main import main
from sensord_models.paper import detector
from sensord_models.paper.plan import ABLATIONS, METHODS, PUBLISHED, Case, Design

SMALL = ["--antennas", "2", "--snr", "-6", "--epochs", "2"]


@pytest.fixture(scope="module", autouse=True)
def few_noise_windows():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(detector, "NOISE_WINDOWS", 2000)
        yield


def reproduce(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["reproduce", *map(str, arguments)])
    return stopped.value.code


def rows(folder):
    with (folder / "results.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reproduce")
    assert reproduce(folder, *SMALL) == 0
    return folder


@pytest.fixture
def folder(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "copy")


def test_writes_the_table_the_plots_and_a_model(folder):
    table = {row["method"]: row for row in rows(folder)}
    assert list(table) == [*METHODS, *ABLATIONS]
    assert float(table["energy"]["accuracy"]) > 0.99
    for row in table.values():
        mean = (float(row["detection"]) + 1 - float(row["false_alarm"])) / 2
        assert float(row["accuracy"]) == pytest.approx(mean, abs=2e-4)
        assert row["paper_accuracy"] == ""
    for name in "accuracy-snr", "accuracy-antennas", "headline":
        assert imread(folder / f"{name}.png").std() > 0
    model = detector.load(folder / "paper-2-antennas-6dB.safetensors", 0.01)
    assert (model.antennas, model.window, model.snr_db) == (2, 1000, -6)


def test_resumes_to_the_same_results_after_the_table_was_saved_by_a_spreadsheet(folder):
    before, table = rows(folder), folder / "results.csv"
    table.write_bytes("\r\n".join(table.read_text().splitlines()[:-2]).encode("utf-8-sig"))
    (model,) = folder.glob("*.safetensors")
    model.unlink()
    assert reproduce(folder, *SMALL) == 0
    after = rows(folder)
    assert model.exists()
    assert after[:-2] == before[:-2]
    assert [row | {"cpu_s": 0} for row in after] == [row | {"cpu_s": 0} for row in before]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--seed", "1"], "seed 0, not 1"),
        (["--window", "1024"], "window 1000, not 1024"),
        (["--snr", "nan"], "--snr nan"),
        (["--antennas", "41"], "--antennas"),
    ],
)
def test_refuses_settings_that_are_wrong_or_differ_from_the_folders(
    folder, capsys, arguments, message
):
    before = rows(folder)
    assert reproduce(folder, *SMALL, *arguments) == 2
    assert message in capsys.readouterr().err
    assert rows(folder) == before


@pytest.mark.parametrize("name", ["headline.png", "results.csv"])
def test_leaves_a_users_own_files_alone(tmp_path, capsys, name):
    mine = tmp_path / name
    mine.write_text("mine")
    for target in tmp_path, mine:
        assert reproduce(target, *SMALL) == 2
        assert str(target) in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_names_the_line_of_a_damaged_table(folder, capsys):
    with (folder / "results.csv").open("a") as file:
        file.write("2,-7.0,SVM,0.9")
    assert reproduce(folder, *SMALL) == 2
    assert "line 14" in capsys.readouterr().err


def test_says_what_to_install_without_the_train_extra(tmp_path):
    script = (
        "import sys; sys.modules.update(torch=None, sklearn=None, matplotlib=None);"
        "import sensord_models.paper.detector;"
        "from sensord.cli.main import main; main(['reproduce'])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert 'pip install ".[train]"' in done.stderr
    assert not list(tmp_path.iterdir())


def test_full_plan_covers_the_papers_grid_and_figures():
    plan = Design()
    grid = {Case(m, snr, way) for m in (10, 20, 40) for snr in range(-20, 1) for way in METHODS}
    assert set(plan.cases()) == grid | {Case(40, -10, name) for name in ABLATIONS}
    compared = {case.method: paper for case in plan.cases() if (paper := plan.published(case))}
    assert compared == PUBLISHED
