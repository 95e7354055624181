"""Cuts a search's rounds so that it ends, final networks included, within a time budget."""

from collections.abc import Callable
from time import monotonic

from brisknet.selection.farm import Farm
from brisknet.selection.jobs import Job
from brisknet.selection.race import Race


class Budget:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._end = seconds, monotonic() + seconds

    def stops(self, race: Race, farm: Farm, final_jobs: Callable[[], list[Job]]) -> dict[int, int]:
        """The next round, within the race's own horizons; empty if there is no time for one."""
        horizons, left = race.horizons(), self._end - monotonic()
        done = {number: race.entrants[number].epochs for number in horizons}
        untried = [number for number in horizons if not done[number]]
        if untried and farm.problem.is_on_card:  # Together they cost little more than one.
            return dict.fromkeys(untried, 1)
        if untried:  # One epoch each, cheapest first, tells what they cost.
            cheapest = {min(untried, key=lambda n: farm.forecast(race.jobs({n: 1}))): 1}
            if (
                not race.ranking()
                or left - farm.forecast(race.jobs(cheapest)) > self._seconds * 0.6
            ):
                return cheapest
            race.end(untried)
        # Going back to the best epoch may cost this round again, and the refit grows with it.
        allowed = (left - farm.forecast(final_jobs())) / 2.5
        epochs = max(done.values(), default=0) * 3
        while epochs:
            stops = {n: min(horizons[n], done[n] + epochs) for n in horizons if done[n]}
            if farm.forecast(race.jobs(stops)) <= allowed:
                return stops
            epochs = epochs * 2 // 3
        race.end(list(horizons))
        return {}
