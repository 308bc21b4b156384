"""Timing in fresh processes, and the table of targets."""

import compileall
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import psutil

import pigou
from studies.running import real_data

DATA = real_data("")
COMMAND = str(Path(sys.executable).with_name("pigou"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float = 0.0

    def __str__(self):
        return f"{self.seconds:.3g} s" + (f", {self.megabytes:,.0f} MB" if self.megabytes else "")


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def peak_megabytes():
    """Of this process and its workers. getrusage would report the parent's, if that were higher."""
    family = [psutil.Process(), *psutil.Process().children()]
    status = (Path(f"/proc/{process.pid}/status").read_text() for process in family)
    return sum(int(text.partition("VmHWM:")[2].partition("kB")[0] or 0) for text in status) / 1024


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _run(setup, arguments, repeats):
    job = setup(*arguments)
    cost = Cost(median(seconds(job) for _ in range(repeats)), peak_megabytes())
    if "loky" in sys.modules:  # its idle workers would keep this process waiting
        sys.modules["loky"].get_reusable_executor(reuse=True).shutdown()
    return cost


def measure(setup, *arguments, repeats=5):
    """The median time of the job that `setup` returns, and the peak memory of its processes."""
    return in_fresh_process(_run, setup, arguments, repeats)


def measure_command(*words, repeats=7):
    """Start to finish, with compiled bytecode, as an installed package has."""
    compileall.compile_dir(Path(pigou.__file__).parent, quiet=1)
    words = [os.fspath(word) for word in words]

    def run():
        subprocess.run(words, check=True, capture_output=True)

    return Cost(median(seconds(run) for _ in range(repeats)))


class Targets:
    def __init__(self):
        self.missed = 0
        print("| job | pigou | beside | ratio | target |\n|---|---|---|---|---|")

    def show(self, job, ours):
        print(f"| {job} | {ours} | | | |", flush=True)

    def check(self, job, ours, theirs, ratio, *, least=None, most=None):
        met = ratio >= least if most is None else ratio <= most
        self.missed += not met
        target = f"at least {least}" if most is None else f"at most {most}"
        verdict = "" if met else ": missed"
        print(f"| {job} | {ours} | {theirs} | {ratio:.3g} | {target}{verdict} |", flush=True)

    def finish(self):
        raise SystemExit(int(self.missed > 0))
