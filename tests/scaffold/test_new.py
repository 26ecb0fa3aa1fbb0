import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxygap import InputError
from proxygap.scaffold.names import Names


def test_the_new_environment_passes_its_test_and_has_its_loophole(cli):
    outcome = cli("new", "my-env", "--out", "two words/deep")
    lines = [shlex.split(line) for line in outcome.out.splitlines() if line.startswith("  ")]
    tasks, _, _, pytest_line = lines
    assert tasks[2] == "two words/deep/my_env.py:MyEnv"
    assert cli(*tasks[1:]).status == 0
    assert cli("smoke", tasks[2]).status == 0
    # Plug-ins take seconds to load.
    command = [sys.executable, "-m", *pytest_line, "--disable-plugin-autoload"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert re.search(r"\b3 passed in", done.stdout), done.stdout


@pytest.mark.parametrize(
    "typed",
    ["my-env", "my_env", "My Env", "MyEnv", "myEnv", "MY_ENV", " my_env.PY\r\n", "my--env_"],
)
def test_every_spelling_gives_the_same_names(typed):
    assert Names.parse(typed) == Names("my_env", "MyEnv")


@pytest.mark.parametrize(("typed", "module"), [("gsm8k-v2", "gsm8k_v2"), ("RLMTask", "rlm_task")])
def test_digits_and_capitals_stay_with_their_word(typed, module):
    assert Names.parse(typed).module == module


@pytest.mark.parametrize("name", ["", "2fast", "../up", "a/b", "café", "a'b", "$x", "x" * 41])
def test_a_name_that_python_cannot_import_is_refused(cli, name):
    cli("new", name).refused("can't name an environment")
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", ["random", "class", "none", "proxygap", "pytest", "Pandas"])
def test_a_name_that_would_hide_a_module_is_refused(cli, name):
    cli("new", name).refused(f"try {name.lower()}-env")


@given(st.text() | st.text("abAB01 -_."))
def test_any_name_is_refused_or_importable(typed):
    try:
        names = Names.parse(typed)
    except InputError:
        return
    assert compile(f"from {names.module} import {names.class_name}", "test", "exec")


@pytest.mark.parametrize("existing", ["mine.py", "test_mine.py"])
def test_no_file_is_overwritten(cli, existing):
    Path(existing).write_text("precious")
    cli("new", "mine").refused(f"{existing} already exists")
    assert [(f.name, f.read_text()) for f in Path().iterdir()] == [(existing, "precious")]


def test_a_folder_that_cannot_be_made_is_refused(cli):
    Path("file").touch()
    cli("new", "mine", "--out", "file/below").refused("can't write to")


def test_a_built_in_id_is_refused(cli):
    cli("new", "Regex QC").refused("built-in", "my-regex-qc")
