"""The page in a real browser: on a phone, and in the dark."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

import boundcheck as bc
from boundcheck.report.page.write import write_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
FLAGS += ["--disable-background-networking", "--disable-component-update"]
FLAGS += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)

# The page has no script and allows none, so it is measured from outside, in frames.
MEASURE = """<script>onload = () => document.body.textContent = JSON.stringify([...Array(2).keys()].map(number => {
  const frame = frames[number], one = selector => frame.document.querySelector(selector);
  const colour = (selector, name) => frame.getComputedStyle(one(selector))[name].match(/\\d+/g).slice(0, 3).map(Number);
  const [above, below] = [...one(".claim mfrac").children].map(part => part.getBoundingClientRect());
  return {
    width: one("html").scrollWidth,
    paper: colour("html", "backgroundColor"), ink: colour("h1", "color"), ticks: colour("svg text", "fill"),
    stacked: above.height > 0 && above.bottom <= below.top,
    pictures: [...frame.document.querySelectorAll("svg")].map(each => each.getBoundingClientRect().width),
    fetched: frame.performance.getEntriesByType("resource").length,
    lost: [...frame.document.links].filter(link => !one(link.getAttribute("href"))).length,
  };
}))</script>"""


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
def test_the_page_in_chromium(tmp_path):
    problem = bc.Quadratic([1, 3], [0, 1], eta="3/4", steps=5)
    write_report("stationary-error-printed", "w1-contraction-printed", problem, out=tmp_path / "page.html", etas=2)
    page = html.escape((tmp_path / "page.html").read_text(encoding="utf-8"))
    frames = (
        f'<iframe style="{s}" srcdoc="{page}"></iframe>' for s in ("width:360px", "width:1000px;color-scheme:dark")
    )
    (tmp_path / "frames.html").write_text(f'<meta charset="utf-8">{MEASURE}{"".join(frames)}', encoding="utf-8")
    command = [
        CHROMIUM,
        *FLAGS,
        f"--user-data-dir={tmp_path}/profile",
        "--dump-dom",
        (tmp_path / "frames.html").as_uri(),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    phone, dark = json.loads(re.search(r"<body>(.*)</body>", done.stdout)[1])
    assert phone["width"] <= 360 and len(phone["pictures"]) == 3 and min(phone["pictures"]) > 280
    assert min(phone["paper"]) > 240 and max(phone["ink"]) < 60
    assert max(dark["paper"]) < 60 and min(dark["ink"]) > 200
    for view in (phone, dark):
        assert view["stacked"] and view["ticks"] == view["ink"] and view["fetched"] == view["lost"] == 0
