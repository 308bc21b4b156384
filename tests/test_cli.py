import os
import shlex
import subprocess
import sys

import pytest

from pigou.scenarios.examples import EXAMPLES
from tests.building import FLAGS, bound


@pytest.fixture
def path(frame, tmp_path):
    frame.write_csv(tmp_path / "trial.csv")
    return tmp_path / "trial.csv"


def test_json_is_the_python_result(command, path):
    flags = shlex.split(
        "--rule 'age < 30' --rule \"site == 'Omaha'\" --cutoffs age=40,50 --cost -0.1 "
        "--strata site income=1,2 --weights w --method lf --level 0.9 --seed 4 --json"
    )
    code, printed, err = command("bound", path, *FLAGS, *flags)
    options = {"rule": ["age < 30", "site == 'Omaha'"], "cutoffs": {"age": [40, 50]}}
    options |= {"method": "lf", "level": 0.9, "seed": 4, "draws": None}
    expected = bound(path, options, cost=-0.1, strata=["site", "income=1,2"], weights="w")
    assert (code, printed, err) == (0, expected.to_dict(), "")
    assert {"n", "n_dropped", "seed", "notes", "lower_bound", "class_upper_bound"} < set(printed)
    assert {"rule", "share", "estimate", "std_error"} < set(printed["policies"][3])


def test_the_finding_comes_first(command, path):
    _, out, _ = command("bound", path, *FLAGS)
    assert out.startswith("With 95% confidence, the best policy gains at least 0.")


@pytest.mark.parametrize("flags", [["--cluster", "nowhere"], ["--level", "high"], ["--bogus"]])
def test_bad_input_exits_with_2_and_prints_only_an_error(command, path, flags):
    code, out, err = command("bound", path, *FLAGS, *flags, "--json")
    assert (code, out, err[:7]) == (2, "", "error: ")


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_examples_own_command_bounds_its_truth(command, tmp_path, name):
    _, made, _ = command("example", name, "--out", tmp_path / "a b.csv", "--json")
    _, found, _ = command(*shlex.split(made["command"])[1:], "--json")
    assert 0 < found["lower_bound"] < made["best_gain"]


def test_an_existing_file_is_replaced_only_by_force(command, path):
    before = path.read_bytes()
    assert command("example", "--out", path)[0] == 2
    assert path.read_bytes() == before
    assert command("example", "--out", path, "--force")[0] == 0
    assert path.read_bytes() != before
    assert list(path.parent.iterdir()) == [path]


def test_the_default_command_loads_nothing_slow(path):
    script = (
        "import sys; from pigou.cli import main; main(sys.argv[1:]); "
        "sys.exit(bool({'sklearn', 'pandas', 'scipy.stats'} & set(sys.modules)))"
    )
    run = subprocess.run([sys.executable, "-c", script, "bound", path, *FLAGS], capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")


def test_labels_print_under_an_ascii_locale(frame, tmp_path):
    frame.with_columns(arm=frame["arm"].replace_strict({0: "control", 1: "été"})).write_csv(
        path := tmp_path / "t.csv"
    )
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    words = [sys.executable, "-m", "pigou", "estimate", path, *FLAGS]
    assert "été" in subprocess.check_output(words, env=locale, encoding="utf-8")
