"""The report, as a browser renders it."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from unscatter.evaluation.protocols import draw_known_mask

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
COLUMN_NAME = "<script>alert(1)</script> $z^$"
PROBE_SCRIPT = """<script>addEventListener("load", () => {
  const clip = () => getComputedStyle(document.getElementById("before")).clipPath;
  const first = clip(), bar = document.getElementById("slider");
  bar.value = 20;
  bar.dispatchEvent(new Event("input"));
  document.title = JSON.stringify({
    clips: [first, clip()],
    widths: [...document.images].map(image => image.naturalWidth),
    scripts: document.scripts.length,
    text: document.body.innerText,
  });
});</script>"""


@pytest.fixture
def page(run_cli, rng):
    xy = rng.random((200, 2))
    np.savetxt(
        "a&b.csv",
        np.c_[xy, np.sin(9 * xy[:, 0])],
        "%.4f",
        ",",
        header=f"x,y,{COLUMN_NAME}",
        comments="",
    )
    run_cli("reconstruct a&b.csv -o out.tif --report report.html --noise 0.01")
    return Path("report.html").read_text()


def test_report_is_self_contained_and_escapes_names(page):
    assert re.findall(r'(?:src|href)="(?!data:)', page) == []
    assert html.escape(COLUMN_NAME) in page
    assert COLUMN_NAME not in page
    assert "a&amp;b.csv" in page
    assert "<td>noise</td><td>0.01</td>" in page


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_browser_loads_images_and_moves_slider(page, tmp_path):
    (tmp_path / "probed.html").write_text(page + PROBE_SCRIPT)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    locations = [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probed.html").as_uri()]
    process = subprocess.run(
        [CHROMIUM, *flags.split(), *locations], capture_output=True, text=True, timeout=90
    )
    observed = json.loads(html.unescape(re.search("<title>(.*?)</title>", process.stdout)[1]))
    assert ["50%" in observed["clips"][0], "80%" in observed["clips"][1]] == [True, True]
    assert [width > 500 for width in observed["widths"]] == [True] * 3
    assert observed["scripts"] == 2
    assert all(
        text in observed["text"] for text in (COLUMN_NAME, "thin-plate", "RMS error on 200 samples")
    )


@pytest.mark.parametrize(
    ("command", "has_error"),
    [
        ("fill --nodata 0", True),
        ("upscale --scale 2 --method patch", False),
        ("fill --nodata 0 --categorical", False),
    ],
)
def test_image_report_has_error_map_if_method_predicts_one(run_cli, rgb_image, command, has_error):
    np.save("in.npy", rgb_image[:20, :24] * draw_known_mask((20, 24), 0.95)[..., None])
    run_cli(f"{command} in.npy -o out.png --report report.html")
    assert ('id="error"' in Path("report.html").read_text()) == has_error
