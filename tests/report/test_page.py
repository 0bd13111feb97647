import io

import numpy as np
import pytest
from matplotlib.image import imread

from sensord.cli.main import main
from sensord.frames import Channel
from tests.support.browser import chromium, fits_the_screen, visit
from tests.support.history import write_minutes

NAMES = ("<img src=x onerror=alert(1)>", "$title </svg> &amp;")
SENSOR = "</title><script>alert(1)</script>"


def test_the_report_in_a_browser(tmp_path):
    """Half an hour: the first channel is busy in the first third, and the last is not observed."""
    path, html = tmp_path / "h.sqlite", tmp_path / "report.html"
    observed, occupied = np.zeros((2, 30, 2))
    observed[:20], occupied[:10, 0] = 60, 60
    channels = tuple(Channel(name, 1e6 + at, 1.0) for at, name in enumerate(NAMES))
    write_minutes(path, observed, occupied, channels=channels, sensor=SENSOR, model=NAMES[0])
    with pytest.raises(SystemExit, match="0"):
        main(["report", str(path), "--html", str(html)])

    with chromium() as browser, visit(browser, html.as_uri(), width=360) as page:
        assert page.title() == page.inner_text("h1") == f"Spectrum occupancy: {SENSOR}"
        assert page.locator(".labels span").all_inner_texts() == list(NAMES)
        assert page.locator("img, script").count() == 0
        assert page.locator(".headlines b").all_inner_texts() == ["25.00%", "None", "66.67%", "0"]
        assert fits_the_screen(page)
        grey = imread(io.BytesIO(page.locator("#heat-map").screenshot()))[..., :3].mean(axis=2)
    (busy, idle, unseen), (other, *_) = (
        [cell[4:-4, 4:-4] for cell in np.array_split(row, 3, axis=1)]
        for row in np.array_split(grey, 2)
    )
    assert busy.max() < 0.2 and idle.min() > 0.9 and other.min() > 0.9
    assert idle.std() < 0.01 and unseen.std() > 0.03
