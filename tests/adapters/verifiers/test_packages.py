"""The modules and thin packages through which verifiers and prime find the five ids."""

import runpy
import tomllib
from pathlib import Path

import pytest

from proxygap import InputError, registry, verifiers_apis
from proxygap.adapters.verifiers import expose
from proxygap.core import extras

ROOT = Path(__file__).resolve().parents[3]


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))


@pytest.mark.parametrize("env", registry.BUILT_IN)
def test_each_id_has_a_package_and_a_module_in_the_wheel(env):
    name = env.replace("-", "_")
    folder = ROOT / "environments" / name
    thin, whole = project(folder)["project"], project(ROOT)
    assert (thin["name"], thin["version"]) == (env, whole["project"]["version"])
    assert thin["description"] == registry.find(env)[0].__doc__
    wheel = whole["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert f"environments/{name}/{name}.py" in wheel["only-include"]
    assert f"environments/{name}" in wheel["sources"]
    module = runpy.run_path(folder / f"{name}.py")
    with pytest.raises(AttributeError, match=env):
        module["__getattr__"]("__path__")


@pytest.mark.parametrize(
    ("installed", "api", "named"),
    [("0.4.0", "classic", ">=0.1.14,<0.4"), ("0.1.14", "v1", ">=0.3.1,<0.5")],
)
def test_a_version_without_the_api_names_those_that_have_it(monkeypatch, installed, api, named):
    monkeypatch.setattr(verifiers_apis, "require_extra", lambda extra: None)
    monkeypatch.setattr(verifiers_apis, "version", lambda name: installed)
    load_environment, module_getattr = expose("regex-qc")
    with pytest.raises(InputError, match=f"needs verifiers{named}, but {installed} is installed"):
        load_environment() if api == "classic" else module_getattr("__all__")


def test_without_verifiers_an_audit_names_the_versions_that_work(cli, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    cli("audit", "--verifiers", "regex-qc").refused("verifiers>=0.1.14,<0.5", "not installed")


def test_an_audit_takes_one_target(cli):
    cli("audit", "regex-qc", "--verifiers", "gsm8k").refused("give nothing else")
    cli("audit", "regex-qc", "--online").refused("only to --verifiers")
