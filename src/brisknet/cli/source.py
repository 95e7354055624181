"""A training file, or one for each rank: reads it, and says how it was read."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from brisknet.cli import describe, targets
from brisknet.cli.console import notice, say
from brisknet.cli.examples import read_examples
from brisknet.cli.paths import check_output, open_table, read_whole
from brisknet.cli.roles import Roles
from brisknet.core.network import float_type
from brisknet.files.options import ReadOptions
from brisknet.files.reading import TableFile
from brisknet.model.decoding import Decoding
from brisknet.model.encoding import Encoding
from brisknet.model.scaling import fit_encoding
from brisknet.model.table import positions
from brisknet.model.targets import fit_decoding
from brisknet.ranks.peers import ALONE, Peers
from brisknet.text import counted, listed
from brisknet.training.data import Examples
from brisknet.training.ranked import dealing
from brisknet.training.recipe import Recipe
from brisknet.training.record import Fit

RANK = "{rank}"


class Reading(NamedTuple):
    examples: Examples
    decoding: Decoding
    encoding: Encoding
    facts: dict[str, Any]  # What an encoding keeps of the file itself.

    def stamped(self, fit: Fit) -> Fit:
        encoding = replace(fit.model.encoding, **self.facts)
        return replace(fit, model=replace(fit.model, encoding=encoding))


@dataclass(frozen=True)
class Source:
    path: str
    options: ReadOptions
    roles: Roles
    task: str | None
    trust_target: bool
    peers: Peers = ALONE

    @property
    def own_path(self) -> str:
        return self.path if self.peers.is_alone else self.path.replace(RANK, str(self.peers.rank))

    def check_output(self, output: Path) -> None:
        """Rank 0 writes it, perhaps where the others' files are."""
        inputs = self.peers.gather(self.own_path)
        if not self.peers.rank:
            check_output(output, *inputs)

    def is_one_file(self) -> bool:
        return self.peers.is_alone or (
            RANK not in self.path and len(set(self.peers.gather(self.path))) == 1
        )

    def read(
        self, recipe: Recipe, deal: Callable[[Examples], Sequence[Any]] | None = None
    ) -> Reading:
        """One file's rows go to the ranks as `deal` says, or else by their speeds."""
        peers = self.peers
        if peers.is_alone or not self.is_one_file():
            examples, regression, reason, facts = self._examples(recipe, peers)
        else:
            speeds = dealing.speeds(peers, recipe.n_jobs, float_type(recipe.dtype))
            whole, *about = [None] if peers.rank else self._examples(recipe, ALONE)
            shards = whole and (deal(whole) if deal else dealing.runs_by(speeds, len(whole)))
            regression, reason, facts = peers.share(about)
            examples = dealing.dealt(peers, whole, shards or ())
            del whole
        table, weights = examples.table, examples.weights
        decoding = fit_decoding(
            examples.targets, examples.target_names, regression, weights, peers=peers
        )
        decoding = replace(decoding, threshold=recipe.threshold)
        encoding, _ = fit_encoding(
            table, weights, recipe.clip, recipe.missing, recipe.date_order, peers, recipe.n_jobs
        )
        counts = peers.gather(len(examples))
        shares = f", on {counted(peers.size, 'rank')} with {min(counts):,} to {max(counts):,} each"
        say(f"{self.path}: {counted(sum(counts), 'row')}{shares * (peers.size > 1)}")
        describe.show_columns(encoding)
        _warn_of_inputs(examples, encoding, regression)
        describe.show_task(decoding, reason)
        return Reading(examples, decoding, encoding, facts)

    def _examples(self, recipe: Recipe, peers: Peers) -> tuple[Any, ...]:
        """Also whether the task is a regression, why, and the file's facts."""
        file = open_table(self.own_path, self.options, self.roles.targets)
        names = _first_names(file, peers)
        roles = Roles(**peers.share(None if peers.rank else asdict(self.roles.resolved(file))))
        # A parsed column shows the file's decimal mark, which a dropped one must not.
        numbers = {*names} - {*roles.as_text, *roles.targets, *roles.drop}
        read_whole(file, numbers, not peers.is_alone)
        found = read_examples(file, names, roles, self.task, self.trust_target, recipe, peers)
        units = (*file.units.items(),)
        return *found, {"file_decimal": file.decimal, "file_width": len(names), "file_units": units}


def _first_names(file: TableFile, peers: Peers) -> list[str]:
    """Name a file's columns as rank 0's are. One that was cut from it may have no header."""
    names = peers.share(file.names)
    if file.has_header or len(file.names) != len(names):
        try:
            places = positions(names, file.names)
        except ValueError as error:
            raise ValueError(f"{file.path} is unlike the first file. {error}") from None
    else:
        places = [*range(len(names))]
    for place, name in zip(places, names, strict=True):
        file.names[place] = name
    if extra := [name for name in file.names if name not in names]:
        notice(f"left out {listed(extra)} of {file.path}, which the first file lacks.", True)
    return names


def _warn_of_inputs(examples: Examples, encoding: Encoding, regression: bool) -> None:
    peers, copies = examples.peers, []
    for number, column in enumerate(encoding.columns):
        if column.kind == "number":
            values = column.read(examples.table.column(number), encoding.missing)[0]
            if code := targets.suspect_code(values, peers):
                notice(
                    f"input {column.name!r} holds {code}. If that means no value, give --missing "
                    f"{code.split()[0]}."
                )
            if regression and any(targets.is_copy(values, y) for y in examples.targets):
                copies.append(column.name)
    if copies:
        notice(
            f"the target follows from {listed(copies)} alone. If that is an outcome too, --drop it."
        )
