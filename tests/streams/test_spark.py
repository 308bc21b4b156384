"""Two executors, each a process of its own, on the loopback address."""

import os
import shutil
from pathlib import Path

import pytest

import pigou
from tests.streams.comparing import (
    BY_ROW,
    DESIGNS,
    assert_default_bound_agrees,
    assert_named_class_agrees,
    figures,
)

sql = pytest.importorskip("pyspark.sql", reason="the extra `spark` is not installed")
pytestmark = pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java 17")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from benchmarks.cluster import two_executors

    with two_executors(tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture(scope="module")
def remote(spark, visits, tmp_path_factory):
    path = tmp_path_factory.mktemp("visits")
    for k, part in enumerate(visits.sort("arm", "coin").iter_slices(10_000)):
        part.write_parquet(path / f"{k}.parquet")
    return spark.read.parquet(str(path))


@pytest.mark.parametrize("design", DESIGNS)
def test_bounds_are_the_same_on_spark_and_in_memory(visits, remote, design):
    assert_named_class_agrees(visits, remote, DESIGNS[design])
    assert_default_bound_agrees(visits, remote, DESIGNS[design])


def test_there_are_two_executors(spark, remote):
    remote.count()
    assert spark.sparkContext.defaultParallelism == 2
    parents = spark.sparkContext.parallelize(range(8), 8).map(lambda _: os.getppid()).collect()
    assert len(set(parents)) == 2


def test_a_retried_task_counts_nothing_twice(remote, visits, tmp_path):
    def count(rows):
        """Fails once in each partition, after its batch has been summed."""
        from pyspark import TaskContext

        task = TaskContext.get()
        if task is not None and task.attemptNumber() == 0:
            Path(tmp_path, str(task.partitionId())).touch()
            raise OSError("a lost machine")
        return len(rows)

    sample = pigou.experiment.prepare(pigou.Experiment(remote, **BY_ROW))
    assert sample.total(count) == len(visits)
    assert len(list(tmp_path.iterdir())) > 1


def test_the_other_verbs_run_on_spark(visits, remote):
    roles = {"outcome": "y_coin", "treatment": "coin", "covariates": "age", "adjust": "none"}
    there, here = (
        pigou.Experiment(data, **roles, where='region != "north"') for data in (remote, visits)
    )
    cells = (figures(pigou.diagnose(each, cells="age=40").cells) for each in (there, here))
    assert next(cells) == pytest.approx(next(cells), rel=1e-9)
    policy = pigou.learn(there).policy
    counts = policy.apply(remote, "offer").groupBy("offer").count().collect()
    assert dict(counts)["1"] == (policy.assign(visits) == "1").sum() > 15_000
    there, here = (
        pigou.optimize(
            pigou.Experiment(data, outcome="y_dose", treatment="dose", covariates="x"),
            objective="production",
            prices=0.5,
        )
        for data in (remote, visits)
    )
    assert there.optimum == pytest.approx(here.optimum, abs=1e-6)


def test_bad_input_on_an_executor_is_the_products_own_error(remote):
    with pytest.raises(pigou.InputError, match="a weight must be 0 or more"):
        pigou.estimate(pigou.Experiment(remote, **BY_ROW, weights="x"))
