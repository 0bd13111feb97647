"""The pages on MQTT and PMT agree with the settings."""

import re
from pathlib import Path

import pytest

from sensord.config.file import load_config

PAGES = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("name", ["mqtt", "pmt"])
def test_the_examples_are_valid_and_every_setting_is_listed(name, tmp_path):
    page = (PAGES / f"{name}.md").read_text()
    table = page.split("| Setting |")[1].split("\n\n")[0]
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", table, re.MULTILINE)))
    examples = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    assert examples
    for example in examples:
        (path := tmp_path / "example.toml").write_text(example)
        assert set(getattr(load_config(path), name).__struct_fields__) == set(listed)
