import os
import pty
import select
import signal
import subprocess
import sys

import numpy as np
import polars as pl


def test_a_long_search_shows_progress_and_stops_cleanly_on_ctrl_c(tmp_path):
    pl.DataFrame(np.random.default_rng(0).random((20_000, 10))).write_parquet(
        tmp_path / "t.parquet"
    )
    columns = [f"column_{j}" for j in range(10)]
    words = ["learn", "t.parquet", "--rewards", *columns[:2], "--covariates", *columns[2:]]
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "pigou", *words, "--depth", "3", "--out", "p.json"],
        cwd=tmp_path,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        shown = b""
        while b"%" not in shown and len(shown) < 10**6 and select.select([screen], [], [], 60)[0]:
            shown += os.read(screen, 4_096)
        assert b"may take" in shown
        assert b"%" in shown
        process.send_signal(signal.SIGINT)
        while process.poll() is None and select.select([screen], [], [], 5)[0]:
            os.read(screen, 4_096)
        assert process.wait(60) == 130
    finally:
        process.kill()
    assert [path.name for path in tmp_path.iterdir()] == ["t.parquet"]
