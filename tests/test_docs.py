"""The manual's examples run, and its table of settings is complete."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
from conftest import EXAMPLES

import brisknet as bn

ROOT = EXAMPLES.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "code", blocks("README.md", "python") + blocks("docs/estimators.md", "python"), ids=len
)
def test_python_examples_print_a_result(code, capsys):
    exec(code, {})
    printed = capsys.readouterr().out
    assert printed
    assert "nan" not in printed


def test_command_examples_print_a_result():
    (script,) = blocks("docs/command.md", "sh")
    for line in script.splitlines():
        result = subprocess.run(
            [sys.executable, "-m", *shlex.split(line)], capture_output=True, check=True
        )
        assert b"species" in result.stdout


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "estimators.md").read_text("utf-8")
    for name in bn.MLPClassifier().get_params():
        assert f"`{name}`" in page
        assert name in bn.MLPClassifier.__doc__
