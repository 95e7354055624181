"""Gets rounds of jobs done: from the checkpoint, or in batches on the workers, largest first."""

import math
import time
from collections.abc import Iterator, Sequence

from brisknet.cluster.executors import ExecutorRunner
from brisknet.cluster.local import ThreadRunner
from brisknet.cluster.runner import Runner
from brisknet.core.threads import thread_count
from brisknet.selection.checkpoint import Checkpoint
from brisknet.selection.jobs import Job, Result, run_jobs
from brisknet.selection.problem import Problem
from brisknet.selection.settings import SearchSettings
from brisknet.selection.timing import TimeModel, finishing_time, is_uneven, placement
from brisknet.text import duration
from brisknet.training.progress import ProgressBar

_WORTH_SENDING = 20  # A batch should last this many times what it costs to hand out.


def make_runner(problem: Problem, settings: SearchSettings, n_jobs: int | None) -> Runner:
    executor = settings.executor
    if executor is not None and problem.is_on_card:
        raise ValueError("A search runs on an executor or on device='cuda', not on both.")
    if executor is None:
        return ThreadRunner(problem, 1 if problem.is_on_card else thread_count(n_jobs))
    if hasattr(executor, "register_plugin"):
        from brisknet.cluster.dask import DaskRunner

        return DaskRunner(problem, executor, settings.worker_timeout)
    return ExecutorRunner(problem, executor)


def batches(
    seconds: Sequence[float], n_workers: int, dispatch: float
) -> tuple[list[list[int]], list[float]]:
    """The jobs' numbers, longest first, with short ones together; and each batch's time."""
    enough = min(_WORTH_SENDING * dispatch, sum(seconds) / (4 * n_workers))
    numbers: list[list[int]] = []
    times: list[float] = []
    for number in sorted(range(len(seconds)), key=lambda n: -seconds[n]):
        if not times or times[-1] + seconds[number] > enough:
            numbers.append([])
            times.append(0.0)
        numbers[-1].append(number)
        times[-1] += seconds[number]
    return numbers, times


def round_time(
    model: TimeModel, jobs: Sequence[Job], speeds: Sequence[float], dispatch: float, placed: bool
) -> float:
    """`placed` says that the speeds will be known, so that jobs can be sent by them."""
    times = batches([model.seconds(job) for job in jobs], len(speeds), dispatch)[1]
    if placed and is_uneven(speeds):
        return placement(times, speeds, dispatch)[1]
    return finishing_time(times, speeds, dispatch)


class Farm:
    def __init__(
        self,
        problem: Problem,
        runner: Runner,
        checkpoint: Checkpoint | None,
        bar: ProgressBar,
    ) -> None:
        self.problem, self._runner, self._checkpoint, self._bar = problem, runner, checkpoint, bar
        self.model, self._began = TimeModel(problem), time.monotonic()
        self._n_workers, self._placed = runner.n_workers(), False

    def forecast(self, jobs: Sequence[Job]) -> float:
        speeds = self.model.speeds(self._n_workers)
        return round_time(self.model, jobs, speeds, self._runner.dispatch, self._placed)

    def run(
        self, jobs: Sequence[Job], stage: str, later: Sequence[Job] = (), sure: bool = True
    ) -> list[Result]:
        """Results in the jobs' order. For the bar: the jobs to come, and whether they are all."""
        checkpoint, self._n_workers = self._checkpoint, self._runner.n_workers()
        results = {job.key: checkpoint and checkpoint.get(job) for job in jobs}
        wanted = [job for job in jobs if not results[job.key]]
        for batch in self._hand_out(wanted):
            for result in batch:
                results[result.key] = result
                self.model.observe(result)
                if checkpoint:
                    checkpoint.put(result)
            if self._bar.is_due():
                left = self.forecast([job for job in wanted if not results[job.key]])
                left += self.forecast(later)
                spent, about = time.monotonic() - self._began, "about" if sure else "at least"
                text = f"{stage}, {about} {duration(math.ceil(left))} left"
                self._bar.show(spent / (spent + left), text)
        return [result for result in results.values() if result]

    def _hand_out(self, jobs: list[Job]) -> Iterator[list[Result]]:
        if self.problem.is_on_card:
            from brisknet.selection.together import run_together

            return run_together(self.problem, jobs)
        runner, seconds = self._runner, [self.model.seconds(job) for job in jobs]
        numbers, times = batches(seconds, self._n_workers, runner.dispatch)
        tasks = [[jobs[number] for number in batch] for batch in numbers]
        known = self.model.speeds_in(runner.addressable())
        speeds = [speed for _, speed in known]
        # From a queue, a slow worker would take a long job that all the others then wait for.
        self._placed = len(known) == self._n_workers and is_uneven(speeds)
        if not self._placed:
            return runner.map(run_jobs, tasks)
        places = placement(times, speeds, runner.dispatch)[0]
        return runner.map_on(run_jobs, tasks, [known[place][0] for place in places])
