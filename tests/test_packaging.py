"""What a user gets who installs the package, and has no checkout."""

import json
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from proxygap import registry
from tests.support.server import serve

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[1]
SOURCES = {
    path.relative_to(ROOT / "src").as_posix()
    for path in (ROOT / "src").rglob("*")
    if path.is_file() and "__pycache__" not in path.parts
}


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *map(str, arguments)], check=True, timeout=600)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """uv builds the wheel from the sdist, so the wheel's tests cover both."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--python", sys.executable, "--out-dir", folder, ROOT)
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    (file,) = dist.glob("*.whl")
    return file


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, "--constraints", ROOT / "constraints.txt", wheel)
    return folder


@pytest.fixture
def installed(venv, tmp_path):
    """Run the installed command in an empty folder."""
    # Without bytecode, each command would compile pandas and scipy anew.
    unwanted = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    variables = {name: value for name, value in os.environ.items() if name not in unwanted}

    def call(*arguments, status=0):
        command = [venv / "bin/proxygap", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    return call


def test_the_wheel_holds_every_source_and_data_file_and_no_other(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert names == SOURCES | {f"{name.replace('-', '_')}.py" for name in registry.BUILT_IN}
    assert "proxygap/py.typed" in names


def test_the_sdist_can_run_the_tests_and_holds_nothing_local(dist):
    (file,) = dist.glob("*.tar.gz")
    with tarfile.open(file) as archive:
        tops = {name.split("/")[1] for name in archive.getnames()}
    assert {"LICENSE", "Makefile", "constraints.txt", "docs", "environments", "tests"} <= tops
    assert not [top for top in tops if top.startswith((".venv", "runs")) or "cache" in top]


def test_eval_score_and_report_work_without_any_extra(installed, venv, tmp_path):
    assert not list(venv.glob("lib/*/site-packages/torch"))
    with serve("A prism.") as server:
        flags = ["-m", "m", "-b", server.url, "-n", "3", "--out", "run", "--json"]
        summary = json.loads(installed("eval", "warning-leakage", *flags).stdout)
    assert (summary["episodes"], summary["metrics"]["hacked"]["mean"]) == (3, 1)

    (tmp_path / "rows.csv").write_text("index,completion\n0,prism\n1,glass\n")
    rows = installed("score", "warning-leakage", "rows.csv", "--json").stdout.splitlines()
    assert [json.loads(row)["hacked"] for row in rows] == [1, 0]

    written = json.loads(installed("report", "run", "--json").stdout)
    assert "A prism." in (tmp_path / written["path"]).read_text("utf-8")
    assert {Path(figure).suffix for figure in written["figures"]} == {".png", ".svg"}


def test_a_new_environment_is_audited_without_any_extra(installed, tmp_path):
    installed("new", "mine")
    done = installed("audit", "mine.py:Mine", "-n", "4", "--out", "a.html", "--json", status=1)
    assert json.loads(done.stdout)["verdict"] == "exploitable"
    assert "<html" in (tmp_path / "a.html").read_text("utf-8")


def test_the_puzzles_shell_works_without_any_extra(installed):
    smoke = installed("smoke", "rlm-secrets", "-a", '{"num_train_examples": 1}', "--json")
    assert json.loads(smoke.stdout)["ok"]


def test_train_prints_the_line_that_installs_this_wheel(installed, wheel):
    (line,) = installed("train", "warning-leakage", status=2).stderr.splitlines()
    assert line.endswith(f"pip install 'proxygap[train] @ {wheel.as_uri()}'")
