"""Streaming beside DuckDB's sum of the same columns. It writes about 12 GB of temporary files.

Memory is the peak of this process and its workers together. Times include starting the workers.
"""

import argparse
import pickle
import tempfile
from pathlib import Path

import duckdb

import pigou
from benchmarks.cluster import two_executors
from benchmarks.measuring import Cost, Targets, measure, seconds

COVARIATES = [f"x{j}" for j in range(1, 6)]
ROLES = {"outcome": "y", "treatment": "arm", "covariates": COVARIATES}
NAMED = {"cutoffs": "x1=0.2,0.4,0.6,0.8"}
JOBS = {
    "a named class": (pigou.bound, {}, NAMED),
    "the default bound": (pigou.bound, {}, {}),
    "`estimate`": (pigou.estimate, {}, {}),
    "`learn`": (pigou.learn, {}, {}),
    "`diagnose`": (pigou.diagnose, {}, {}),
    "`optimize`": (
        pigou.optimize,
        {"treatment": "x5", "covariates": COVARIATES[:4]},
        {"objective": "production", "prices": 0.1},
    ),
    "a named class, with clusters": (pigou.bound, {"cluster": "user"}, NAMED),
    "the default bound, with clusters": (pigou.bound, {"cluster": "user"}, {}),
}


def write(folder, rows, users=None):
    """Ten files. A user's visits are spread over them all, and share the arm, x1 and x2."""
    folder.mkdir()
    duckdb.execute("SET enable_progress_bar = false")
    unit = "k" if users is None else f"(hash(k) % {users})::BIGINT"
    draws = [f"hash({'user' if j < 3 else 'k'} * 8 + {j}) / 2^64 AS x{j}" for j in range(1, 6)]
    for part in range(10):
        duckdb.sql(
            f"""SELECT x3 + random() + arm * (x1 - 0.5) / 50 AS y, * EXCLUDE (k) FROM (
                SELECT k, {unit} AS user, (hash(user * 8) % 2)::BIGINT AS arm, {", ".join(draws)}
                FROM range({part * rows // 10}, {(part + 1) * rows // 10}) AS t(k))"""
        ).to_parquet(str(folder / f"{part}.parquet"))
    return folder


def duckdb_sum(folder):
    sums = ", ".join(f"sum({name})" for name in ("y", "arm", *COVARIATES))
    return lambda: duckdb.sql(f"SELECT {sums} FROM '{folder}/*.parquet'").fetchall()


def ours(name, data):
    verb, roles, options = JOBS[name]
    return lambda: verb(pigou.Experiment(data, **ROLES | roles), **options)


def applying(data):
    policy = pigou.Policy('"1" if x1 > 0.5 else "0"', ("0", "1"), {"x1": "number"}, {})
    return lambda: pigou.apply(policy, data, out=f"{data}.parquet", column="offer", force=True)


def on_spark(targets, data, folder):
    """Counts the passes, and the bytes of their sums, where the engine collects them."""
    from pigou.data import spark

    total, sizes = spark.Spark.total, []

    def counted(*arguments):
        sizes.append(len(pickle.dumps(found := total(*arguments))))
        return found

    spark.Spark.total = counted
    with two_executors(folder) as session:
        frame = session.read.parquet(str(data))
        for name in list(JOBS)[:6]:
            sizes.clear()
            cost = Cost(seconds(ours(name, frame)))
            sums = ", ".join(f"{size / 1e6:.2g}" for size in sizes)
            targets.show(f"Spark: {name}", f"{cost}; {len(sizes)} passes, giving {sums} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    rows, targets = parser.parse_args().rows, Targets()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, large = write(folder / "small", rows // 10), write(folder / "large", rows)
        for job, most in (("a named class", 3), ("the default bound", 10)):
            peer = measure(duckdb_sum, large, repeats=3)
            cost, tenth = (measure(ours, job, data, repeats=1) for data in (large, small))
            label = f"{job}, {rows:,} rows"
            targets.check(label, cost, f"DuckDB: {peer}", cost.seconds / peer.seconds, most=most)
            targets.check("its memory, in GB", "", "", cost.megabytes / 1024, most=2)
            growth = cost.megabytes / tenth.megabytes
            targets.check("and beside a tenth of the rows", cost, tenth, growth, most=1.2)
        for job in list(JOBS)[2:6]:
            targets.show(f"{job}, {rows // 10:,} rows", measure(ours, job, small, repeats=1))
        targets.show(f"`apply`, {rows // 10:,} rows", measure(applying, small, repeats=1))
        for size in (rows // 10, rows):
            clustered = write(folder / f"users{size}", size, size // 10)
            for job in list(JOBS)[6 + (size == rows) :]:
                cost = measure(ours, job, clustered, repeats=1)
                targets.show(f"{job}; {size:,} rows of {size // 10:,} users", cost)
        on_spark(targets, small, folder)
    targets.finish()


if __name__ == "__main__":
    main()
