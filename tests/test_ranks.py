"""Training on real MPI ranks: results, the command, faults, and hosts of their own."""

import json
import re
import sys
import time
from pathlib import Path

import launcher
import numpy as np
import pandas as pd
import pytest
from conftest import EXAMPLES
from launcher import COMMAND, finish, start
from numpy.testing import assert_allclose, assert_array_equal
from rank_cases import CASES

import brisknet as bn
from brisknet.ranks import wire
from brisknet.training.ranked.dealing import runs_by

HERE = Path(__file__).parent
PENGUINS = EXAMPLES / "penguins.csv"
SHORT = ("--hidden", 6, "--activation", "tanh", "--dtype", "float64", "--max-iter", 10, "-q")
needs_hosts = pytest.mark.skipif(not launcher.can_make_hosts(), reason="needs root and iproute2")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    _, _, errors = finish(start(4, HERE / "rank_cases.py", folder))
    return json.loads((folder / "outcomes.json").read_text()), errors


@pytest.mark.parametrize("name", CASES)
def test_on_four_ranks(outcomes, name):
    faults, errors = outcomes
    assert name in faults, errors
    assert not faults[name], faults[name]


def succeed(n_ranks, *args, **options):
    status, out, err = finish(start(n_ranks, *COMMAND, *args, **options))
    assert status == 0, err
    return out, err


def probabilities(path):
    return bn.load(path).predict_proba(pd.read_csv(PENGUINS))


def test_one_file_gives_the_model_of_one_process(run):
    common = PENGUINS, *SHORT, "--solver", "lm", "--no-early-stopping"
    run("train", *common, "-o", "one.brisk")
    out, _ = succeed(3, "train", *common, "--mpi", "--gather", "ordered")
    assert out.count("344 rows, on 3 ranks with 114 to 115 each") == out.count("Saved") == 1
    assert float(re.search(r"  accuracy +(\S+)", out)[1]) > 0.9
    assert_allclose(probabilities("penguins.brisk"), probabilities("one.brisk"), atol=1e-6)


def test_a_file_a_rank_gives_the_model_of_one_file(run):
    table = pd.read_csv(PENGUINS).assign(spare=np.nan, count=np.arange(344) % 7 + 1001.0)
    table = table[[*table.columns.drop("species"), "species"]].rename_axis("row").reset_index()
    table.loc[340:, "spare"] = [1, 2, 3, 4]
    table.loc[:1, "species"] = "ADELIE"
    table.to_csv("whole.csv", index=False)
    table[:2].to_csv("part0.csv", index=False)
    table[2:140].to_csv("part1.csv", sep=";", decimal=",", index=False, columns=table.columns[::-1])
    table[:0].to_csv("part2.csv", index=False)
    table[140:].to_csv("part3.csv", index=False, header=False)
    whole, _ = succeed(1, "train", "whole.csv", *SHORT, "--mpi")
    parts, err = succeed(4, "train", "part{rank}.csv", *SHORT, "--mpi", "-o", "parts.brisk")
    assert err.count("left out 'row', which numbers the rows") == 1
    assert parts.splitlines()[1:-1] == whole.splitlines()[1:-1]  # Columns, classes and scores.
    found, wanted = (bn.load(f"{name}.brisk").predict_proba(table) for name in ("parts", "whole"))
    assert_allclose(found, wanted, atol=1e-6)


def test_a_count_is_a_row_number_only_if_it_runs_through_all_files(run):
    hours = np.arange(48) % 24
    table = pd.DataFrame({"hour": hours, "n": range(48), "y": hours * 2.5})
    table[:24].to_csv("day0.csv", index=False)
    table[24:].assign(more=1).to_csv("day1.csv", index=False)
    _, err = succeed(2, "train", "day{rank}.csv", *SHORT, "--mpi")
    assert bn.load("dayall.brisk").feature_names_in_.tolist() == ["hour"]
    assert "left out 'more' of day1.csv" in err
    status, _, err = finish(start(2, *COMMAND, "train", "day{rank}.csv", "--mpi", "-o", "day1.csv"))
    assert status != 0
    assert "would replace an input" in err


def test_a_missing_file_is_one_line_and_no_hang(run):
    Path("part0.csv").write_bytes(PENGUINS.read_bytes())
    status, _, err = finish(start(2, *COMMAND, "train", "part{rank}.csv", "--mpi"))
    assert status != 0
    assert re.fullmatch("brisknet: error: Rank 1: .*No such file.*part1.csv.*\n", err)


def test_options_that_do_not_go_with_mpi(run, monkeypatch):
    assert "one fit" in run("train", PENGUINS, "--mpi", "--folds", 3, status=1).err
    assert "one place" in run("train", PENGUINS, "--mpi", "--report", "r.html", status=1).err
    assert "needs --mpi" in run("train", PENGUINS, "--gather", "ordered", status=1).err
    with pytest.raises(ValueError, match="mpi4py communicator"):
        bn.MLPRegressor().fit([[0], [1]], [0, 1], comm="world")
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    assert "pip install 'brisknet[mpi]'" in run("train", PENGUINS, "--mpi", status=1).err


def test_a_killed_command_goes_on_with_other_ranks(run):
    common = "train", EXAMPLES / "concrete.csv", "--mpi", "--solver", "bp", "--hidden", 8, "-q"
    common += "--activation", "tanh", "--no-early-stopping", "--tol", 0, "--test-fraction", 0
    process = start(2, *COMMAND, *common, "--max-iter", 10**7, "--checkpoint", "kept")
    while not Path("kept/1.run").exists() and process.poll() is None:
        time.sleep(0.01)
    process.terminate()
    finish(process)
    done = bn.model.container.read("kept/1.run").arrays["losses"]
    succeed(3, *common, "--max-iter", len(done) + 20, "--checkpoint", "kept")
    curve = bn.load("concrete.brisk").loss_curve_
    assert curve[: len(done)] == done.tolist()  # Three ranks would have rounded otherwise.
    assert len(curve) == len(done) + 20
    assert curve[-1] < done[-1]


def test_consensus_with_a_node_a_rank(run):
    common = "consensus", PENGUINS, "--by", "island", "--graph", "path", "--hidden", 6, "-q"
    simulated = run(*common, "-o", "one.brisk").out
    out, _ = succeed(3, *common, "--mpi", "-o", "three.brisk")
    assert "3 nodes converged" in out
    assert out.splitlines()[1:-1] == simulated.splitlines()[1:-1]
    assert_allclose(probabilities("three.brisk"), probabilities("one.brisk"), atol=1e-6)


@pytest.mark.parametrize(
    ("fault", "gather", "message"),
    [
        ("raise", "allreduce", "rank 1: MemoryError: no room for the gradient"),
        ("exit", "first_come", "rank 1: SystemExit"),
    ],
)
def test_an_exception_on_one_rank_ends_the_job(fault, gather, message):
    status, out, err = finish(start(2, HERE / "rank_faults.py", fault, gather), 60)
    assert status != 0
    assert out.startswith("fault")
    assert re.search(message, out + err), err


UNLIKE = """
import os
if os.environ["PMI_RANK"] == "1":  # As another processor would, it rounds otherwise.
    from brisknet.kernels import vectors
    from brisknet.core import sharing
    dot, sharing.platform.libc_ver = vectors.dot, lambda: "another"
    vectors.dot = lambda a, b: dot(a, b) * 1.001
from brisknet.cli import main
main()
"""


@pytest.mark.parametrize("solver", ["scg", "lm"])
def test_ranks_that_round_differently_stay_in_step(run, solver):
    common = "train", PENGUINS, *SHORT, "--solver", solver, "--test-fraction", 0
    status, _, err = finish(start(2, "-c", UNLIKE, *common, "--mpi", "-o", "unlike.brisk"))
    assert status == 0, err
    succeed(1, *common, "--mpi")
    assert_allclose(probabilities("unlike.brisk"), probabilities("penguins.brisk"), atol=1e-6)


SLOW = """
import os, time
from brisknet.core import objective, sharing
rank, call = int(os.environ["PMI_RANK"]), objective.Objective.__call__
sharing.socket.gethostname = lambda: f"host{rank}"
clock = [0]
def timed(*args):
    clock[0] += (0.001, 0.003)[rank]
    return call(*args)
objective.Objective.__call__ = timed
from brisknet.training.ranked import dealing
dealing.time = type("Clock", (), {"perf_counter": lambda: clock[0]})
from brisknet.cli import main
main()
"""


def test_a_slower_machine_gets_fewer_rows(run):
    status, out, err = finish(start(2, "-c", SLOW, "train", PENGUINS, *SHORT, "--mpi"))
    assert status == 0, err
    assert "on 2 ranks with 86 to 258 each" in out


def test_shares_cover_the_rows_once():
    rng = np.random.default_rng(0)
    for n_rows in (0, 1, 7, 1000):
        shares = rng.random(5)
        parts = [range(n_rows)[run] for run in runs_by(shares, n_rows)]
        assert [row for part in parts for row in part] == [*range(n_rows)]
        assert_allclose([*map(len, parts)], shares / shares.sum() * n_rows, atol=1)


def test_messages_carry_plain_data_only():
    arrays = [np.arange(6, dtype="f").reshape(2, 3).T, np.array(["é", "ab"]), np.empty((0, 2))]
    arrays += [np.array([1, "a", None], object), np.array(["2020-01-01"], "M8[D]")]
    found, rest = wire.unpack(np.frombuffer(wire.pack([arrays, {"a": np.uint64(2**63)}]), np.uint8))
    for one, other in zip(found, arrays, strict=True):
        assert_array_equal(one, other, strict=True)
    assert rest == {"a": 2**63}
    with pytest.raises(ValueError, match="Interval cannot go between ranks"):
        wire.pack(np.array([pd.Interval(0, 1)]))


@needs_hosts
def test_three_hosts_exchange_sums_but_not_rows(run, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(240_000, 3)).round(6)
    table = pd.DataFrame(X, columns=[*"abc"]).assign(y=np.sin(X[:, 0]) + X[:, 1])
    table.to_csv("whole.csv", index=False)
    for rank in range(3):
        table[rank::3].to_csv(f"part{rank}.csv", index=False)
    common = *SHORT, "--solver", "lbfgs", "--no-early-stopping", "--test-fraction", 0
    run("train", "whole.csv", *common)
    wanted, rows_bytes = bn.load("whole.brisk").predict(table[:99]), 80_000 * 4 * 8
    with launcher.hosts(3, tmp_path) as hosts:
        for path in ("part{rank}.csv", "whole.csv"):
            before = np.array([*map(hosts.sent_bytes, hosts.numbers)])
            process = hosts.start(*COMMAND, "train", path, *common, "--mpi", "-o", "spread.brisk")
            status, out, err = finish(process)
            assert status == 0, err
            assert_allclose(bn.load("spread.brisk").predict(table[:99]), wanted, atol=1e-6)
            first, *others = np.array([*map(hosts.sent_bytes, hosts.numbers)]) - before
            assert all(20_000 < sent < rows_bytes / 2 for sent in others), others
            # One file is dealt by measured speeds, so the shares change with the machine's load.
            fewest = int(re.search(r"ranks with ([\d,]+) to", out)[1].replace(",", ""))
            assert first > 2 * fewest * 4 * 8 if path == "whole.csv" else first < rows_bytes / 2


@needs_hosts
@pytest.mark.parametrize(
    ("fault", "gather", "message"),
    [
        ("SIGKILL", "allreduce", "EXIT CODE: 9"),
        ("SIGSTOP", "ordered", "no answer from rank 2 for 2 s"),
        ("SIGSTOP", "consensus", "no answer from rank 2 for 2 s"),
        ("cut", "allreduce", "no answer from the other ranks for 2 s"),
    ],
)
def test_a_lost_host_ends_the_job(tmp_path, fault, gather, message):
    with launcher.hosts(3, tmp_path) as hosts:
        process = hosts.start(HERE / "rank_faults.py", fault, gather)
        if fault == "cut":
            assert process.stdout.readline().strip() == "fault"
            hosts.ip(0, "link set port3 down")
        status, out, err = finish(process, 60)
        assert status != 0
        assert message in out + err
