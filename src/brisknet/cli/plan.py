"""`brisknet plan`: the predicted times of a search."""

from brisknet.cli.console import say, show_table
from brisknet.selection.forecast import Forecast
from brisknet.text import counted, duration


def show_plan(forecast: Forecast, counts: list[int], speeds: list[float]) -> None:
    cases = [("as calibrated", forecast.estimate())]
    if speeds:
        cases.append(("at the given speeds", forecast.estimate(speeds)))
    cases += [("like those", forecast.estimate(n)) for n in counts or (1, 2, 4, 10, 30, 100, 1000)]
    say(
        f"An exhaustive search is {counted(forecast.n_fits, 'fit')} and "
        f"{forecast.operations:.3g} operations."
    )
    rows = [
        [str(number), f"{rate / 1e9:.3g}", f"{speed:.2f}"]
        for number, (rate, speed) in enumerate(zip(forecast.rates, forecast.speeds, strict=True), 1)
    ]
    show_table(["Worker", "Billion operations a second", "Speed"], rows, numbers=True)
    rows = [
        [f"{case.n_workers:,} {name}", duration(case.seconds), f"{case.efficiency:.1%}"]
        for name, case in cases
    ]
    show_table(["Workers", "Predicted time", "Efficiency"], rows, numbers=True)
    say("Without --exhaustive a search stops and drops candidates early, and takes less.")
