import json
import sys
import tomllib
from pathlib import Path

import pytest

from proxygap import InputError
from proxygap.core.extras import EXTRAS, require_extra

PYPROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put an empty package in front of any real one."""
    monkeypatch.syspath_prepend(tmp_path)

    def write(name, version, origin=None):
        (tmp_path / name).mkdir()
        info = tmp_path / f"{name}-{version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        if origin:
            (info / "direct_url.json").write_text(json.dumps(origin))

    return write


def refusal(extra):
    with pytest.raises(InputError) as refused:
        require_extra(extra)
    return str(refused.value)


@pytest.mark.parametrize("extra", EXTRAS)
def test_the_check_wants_what_the_extra_installs(extra):
    assert set(EXTRAS[extra]) <= set(PYPROJECT["project"]["optional-dependencies"][extra])


def test_a_missing_tool_gets_the_versions_that_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "trl", None)
    assert refusal("trl").startswith("this needs trl>=1.20,<2, which is not installed; ")


@pytest.mark.parametrize("version", ["1.19.9", "2.0.0", "2.1.0.dev0"])
def test_an_unsupported_version_is_named(install, version):
    install("trl", version)
    assert refusal("trl").startswith(f"this needs trl>=1.20,<2, but {version} is installed; ")


@pytest.mark.parametrize("version", ["1.20.0", "1.21.0.dev0", "1.20.1+cpu"])
def test_a_build_within_the_range_passes(install, version):
    install("trl", version)
    assert require_extra("trl") is None


@pytest.mark.parametrize(
    ("origin", "command"),
    [
        (None, "pip install -c constraints.txt '.[trl]'"),
        ({"url": "file:///pg", "dir_info": {"editable": True}}, "constraints.txt -e '.[trl]'"),
        ({"url": "file:///pg.whl", "archive_info": {}}, "install 'proxygap[trl] @ file:///pg.whl'"),
        (
            {"url": "file:///pg", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "pip install 'proxygap[trl] @ git+file:///pg@abc'",
        ),
    ],
)
def test_the_install_line_leads_to_where_this_copy_came_from(install, origin, command):
    install("trl", "0.1")
    install("proxygap", "0.1.0", origin)
    assert refusal("trl").endswith(command)
