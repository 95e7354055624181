"""One HTML page that needs no other file. Every name in it is escaped, and it can run no script."""

import base64
import html
import io
import warnings
from collections.abc import Iterable, Iterator, Sequence

from matplotlib import rc_context
from matplotlib.figure import Figure

from brisknet.model.atomic import FilePath, replacing
from brisknet.report import plots
from brisknet.report.evidence import MAX_SHUFFLED_COLUMNS, Evidence, importances
from brisknet.report.summaries import candidate_table, network_lines
from brisknet.selection.record import SearchRecord
from brisknet.text import printable
from brisknet.training.record import Fit

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 50rem; margin: 2rem auto; padding: 0 1rem;
       color: #1c1c1c; background: white; overflow-wrap: anywhere }
h2 { margin: 2.2rem 0 0.4rem; font-size: 1.25rem }
img { max-width: 100%; display: block }
table { border-collapse: collapse; margin: 0.8rem 0; font-variant-numeric: tabular-nums }
th, td { padding: 0.2rem 0.7rem; border-bottom: 1px solid #ddd; text-align: right }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
td + td, th + th { white-space: nowrap }
</style>"""


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(printable(text))}</{name}>"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[_tag("th", cell) for cell in header], *([_tag("td", c) for c in row] for row in rows)]
    return "<table>" + "".join(f"<tr>{''.join(line)}</tr>\n" for line in lines) + "</table>"


def _section(title: str, text: str, figure: Figure) -> str:
    picture = io.BytesIO()
    # The browser draws the text, in its own fonts, so Matplotlib's need not have every glyph.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(picture, format="svg", dpi=150, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    return f'{_tag("h2", title)}{_tag("p", text)}<img alt="{title}" src="{source}">'


def _parts(title: str, fit: Fit, record: SearchRecord | None, evidence: Evidence) -> Iterator[str]:
    decoding, n_columns = fit.model.decoding, len(fit.model.encoding.columns)
    yield from (_HEAD, _tag("title", title), _tag("h1", title))
    yield from (_tag("p", line) for line in network_lines(fit, record))
    yield _tag("h2", f"Scores on {len(evidence.rows):,} held-out rows")
    if evidence.model is not fit.model:
        yield _tag(
            "p",
            "These, and the next two plots, are of a model made the same way without those rows.",
        )
    yield from (_table(*table) for table in evidence.tables())
    cut = f" The first {plots.MOST_PANELS} targets." * (decoding.n_targets > plots.MOST_PANELS)
    if decoding.task == "regression":
        text = "A good model's points lie along the lines, with no pattern."
        yield _section("Residuals", text + cut, plots.residuals(evidence))
    else:
        text = "Counts of rows, shaded by their share of the actual class."
        yield _section("Confusion matrix", text + cut, plots.confusion_matrices(evidence))
    if n_columns <= MAX_SHUFFLED_COLUMNS:
        text = "What the model relies on. Inputs that say the same thing hide each other."
        text += f" The top {plots.MOST_BARS} of {n_columns:,}." * (n_columns > plots.MOST_BARS)
        yield _section(
            "Permutation importances",
            text,
            plots.importances(importances(evidence.model, evidence.rows)),
        )
    if record is not None:
        text = "A dot marks each candidate's best epoch, and the star the best of all."
        yield _section("Error surface", text, plots.error_surface(record))
        yield _table(*candidate_table(record))
    text = "The best candidate's, as means over the folds." if record else "Of the saved model."
    yield _section("Learning curves", text, plots.learning_curves(fit.history))


def write_page(
    path: FilePath, title: str, fit: Fit, record: SearchRecord | None, evidence: Evidence
) -> None:
    page = "\n".join(_parts(title, fit, record, evidence))
    with replacing(path) as temporary:
        temporary.write_text(page + "\n</html>\n", "utf-8")
