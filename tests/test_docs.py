"""Every example in the README and the tutorials runs, in order, in an empty folder."""

import re
import shlex
from pathlib import Path

import pytest

from pigou.cli import VERBS

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/tutorial-*.md"))], ids=lambda p: p.name
)
def test_the_examples_run(page, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, printed = {}, ""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
    assert {"sh", "python"} <= {language for language, _ in blocks}
    for language, text in blocks:
        if language == "python":
            exec(text, names)
        elif language == "text":
            assert printed.startswith(text)
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                code, printed, error = command(*shlex.split(line)[1:])
                assert (code, error) == (0, ""), line


@pytest.mark.parametrize("verb", VERBS)
def test_the_reference_has_every_flag(verb, command):
    reference = (ROOT / "docs" / "reference.md").read_text()
    flags = set(re.findall(r"(?<= )--[a-z][a-z0-9-]+(?= )", command(verb, "--help")[1]))
    assert "--json" in flags
    assert {flag for flag in flags - {"--no-curve"} if flag not in reference} == set()
