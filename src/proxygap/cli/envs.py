"""`proxygap envs`"""

import inspect
import json
from typing import Any

from proxygap import registry
from proxygap.cli.options import Json, OptionalEnv
from proxygap.cli.terminal import print_json, print_table, say
from proxygap.core.errors import InputError


def command(env: OptionalEnv = None, /, *, as_json: Json = False) -> None:
    """List the environments, or show one's arguments and metrics."""
    if env is not None:
        (print_json if as_json else _show)(_describe(env))
        return
    listed = [_describe_or_explain(name) for name in registry.available()]
    if as_json:
        print_json(listed)
        return
    print_table(["environment", "question"], ([e["id"], e["summary"]] for e in listed))
    say("\nArguments and metrics: proxygap envs ENV")


def _describe_or_explain(name: str) -> dict[str, Any]:
    """One broken plug-in must not hide the other environments."""
    try:
        return _describe(name)
    except InputError as error:
        return {"id": name, "summary": str(error)}


def _describe(name: str) -> dict[str, Any]:
    environment_type, source = registry.find(name)
    return {
        "id": source,
        "summary": " ".join(inspect.cleandoc(environment_type.__doc__ or "").split()),
        "arguments": environment_type.config_type.model_json_schema()["properties"],
        "metrics": dict(environment_type.metrics),
    }


def _show(env: dict[str, Any]) -> None:
    say(env["id"], "bold")
    say(f"{env['summary']}\n")
    rows = []
    for name, schema in env["arguments"].items():
        meaning = " ".join(schema.get("description", "").split())
        if "enum" in schema:
            meaning += f" One of: {', '.join(map(str, schema['enum']))}."
        default = json.dumps(schema["default"]) if "default" in schema else "required"
        rows.append([name, default, meaning.strip()])
    print_table(["argument", "default", "meaning"], rows)
    if env["metrics"]:
        say()
        print_table(["metric", "meaning"], env["metrics"].items())
