import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import polars as pl
import pytest

import pigou

MARKUP = "<img src=//localhost/x onerror=alert(1)>$a$"
ARM = "</svg><script>document.title=1</script>"
VERBS = ["bound", "estimate", "diagnose", "learn", "optimize", "design", "apply", "example"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def result(verb, frame, tmp_path):
    data = frame.with_columns(
        pl.col("age").alias(MARKUP),
        arm=pl.when(pl.col("arm") == 1).then(pl.lit(ARM)).otherwise(pl.lit("control")),
    )
    trial = pigou.Experiment(data, outcome="y", treatment="arm", covariates=[MARKUP])
    dosed = pigou.Experiment(data, outcome="y", treatment=MARKUP)
    policy = pigou.Policy(f"'{ARM}' if w > 1 else 'control'", ("control", ARM), {"w": "number"}, {})
    return {
        "learn": lambda: pigou.learn(trial, depth=1, budget=0.3),
        "optimize": lambda: pigou.optimize(dosed, objective="production", prices=0),
        "design": lambda: pigou.design(data, covariates=[MARKUP], arms=["control", ARM]),
        "apply": lambda: pigou.apply(policy, data, out=tmp_path / "out.csv", column="new"),
        "example": lambda: pigou.example(out=tmp_path / "<b>.csv"),
    }.get(verb, lambda: getattr(pigou, verb)(trial))()


@pytest.mark.parametrize("verb", VERBS)
def test_a_report_stands_alone_and_shows_markup_as_text(verb, result, tmp_path):
    result.report(tmp_path / "report.html")
    for html in (result._repr_html_(), (tmp_path / "report.html").read_text()):
        page = Page(html)
        assert not page.tags & {"script", "img", "b"}
        assert any(text in page.text for text in (MARKUP, ARM, "<b>"))
    assert "svg" in page.tags
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert f"pigou.{verb}(" in page.text
    assert f"pigou {pigou.__version__}, seed {result.seed}." in page.text


@pytest.mark.parametrize("verb", VERBS)
def test_a_report_opens_in_chromium_without_errors_or_requests(verb, result, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    result.report(tmp_path / "report.html")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += [
        "--disable-sync",
        "--disable-component-update",
        "--enable-logging=stderr",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    words = [
        browser,
        *flags,
        f"--user-data-dir={tmp_path}/profile",
        (tmp_path / "report.html").as_uri(),
    ]
    opened = subprocess.run(words, capture_output=True, text=True, timeout=120, check=True)
    # The page's own policy forbids every request, and the console would report an attempt.
    assert "default-src 'none'" in opened.stdout
    assert not re.findall(r".*CONSOLE.*", opened.stderr)
    assert Page(opened.stdout).tags >= {"svg", "h1"}
    assert not Page(opened.stdout).tags & {"script", "img"}


def test_the_command_checks_its_outputs_before_it_starts(command, tmp_path):
    out, report, plot = (tmp_path / name for name in ("a.csv", "a.html", "a.png"))
    assert command("example", "--out", out, "--plot", tmp_path / "a.gif")[0] == 2
    assert not out.exists()
    assert command("example", "--out", out, "--report", report, "--plot", plot)[0] == 0
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert f"pigou example --out {out}" in report.read_text()
    assert "exists" in command("example", "--out", tmp_path / "b.csv", "--report", report)[2]
