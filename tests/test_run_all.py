"""How ``run_all.sh`` chooses and repairs its environment, with a pip and a Python that only pretend."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# It logs what it is asked to do, and runs the script's own checks in a real Python that gives these answers.
PYTHON = """#!/usr/bin/env bash
case "$*" in
  -VV) echo {version} ;;
  "-I -c"*) exit 1 ;;
  "-I -") exec {real} -c 'import sys, platform; sys.version_info = {version_info}; sys.version = "{version}"
platform.system, platform.machine, platform.libc_ver = lambda: "{system}", lambda: "x86_64", lambda: ("glibc", "")
exec(sys.stdin.read())' ;;
  "-m venv"*) echo "venv {version}" >>"$LOG"; rm -rf "$4"; mkdir -p "$4/bin"
    cp "$0" "$4/bin/python"; cp "$0" "$4/bin/pip" ;;
  "-m pip"*) echo "pip {version}" >>"$LOG"; exit "$PIP_STATUS" ;;
  "-m $FAILING"*) echo "$FAILING failed"; exit 3 ;;
  *) echo "run {version}" >>"$LOG" ;;
esac
"""


@pytest.fixture
def run(tmp_path):
    for name in ("run_all.sh", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    python, log = tmp_path / "bin" / "python3", tmp_path / "log"
    python.parent.mkdir()

    def run(version, *arguments, system="Linux", pip_status=0, failing="nothing"):
        version_info = tuple(map(int, version.split(".")))
        python.write_text(PYTHON.format(version=version, version_info=version_info, system=system, real=sys.executable))
        python.chmod(0o755)
        log.write_text("")
        env = {"PATH": f"{python.parent}:{os.defpath}", "LOG": str(log), "PIP_STATUS": str(pip_status)}
        command = ["bash", tmp_path / "run_all.sh", *arguments]
        done = subprocess.run(command, env=env | {"FAILING": failing}, capture_output=True, text=True)
        return done.returncode, log.read_text().splitlines(), done.stderr.splitlines()

    return run


@pytest.mark.parametrize(
    ("version", "system", "named"),
    [("3.10", "Linux", "is 3.10"), ("3.15", "Linux", "is 3.15"), ("3.12", "Darwin", "Apple")],
)
def test_an_unsupported_machine_gets_one_line_and_no_install(run, version, system, named):
    status, steps, [line] = run(version, system=system)
    assert (status, steps) == (1, [])
    assert named in line


def test_a_failed_install_starts_again_under_another_python(run):
    assert run("3.14", pip_status=1)[:2] == (1, ["venv 3.14", "pip 3.14"])
    assert run("3.14", pip_status=1)[:2] == (1, ["pip 3.14"])
    assert run("3.11")[:2] == (0, ["venv 3.11", "pip 3.11", "run 3.11"])
    assert run("3.10")[:2] == (0, ["run 3.11"])


def test_a_venv_of_your_own_is_kept_and_a_broken_one_is_replaced(run, tmp_path):
    run("3.12")
    (tmp_path / ".venv" / "installed").unlink()
    assert run("3.11")[1] == ["pip 3.12", "run 3.12"]
    (tmp_path / ".venv" / "bin" / "python").unlink()
    assert run("3.11")[1] == ["venv 3.11", "pip 3.11", "run 3.11"]


def test_the_test_command_fails_if_any_of_its_checks_does(run):
    assert run("3.12", "--test")[0] == 0
    for check in ("ruff", "mypy", "pytest -q -p", "pytest", "ppnw_lib.experiments.runner.main"):
        assert run("3.12", "--test", failing=check)[0] == 3
