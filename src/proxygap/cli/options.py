"""Flags that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from proxygap.core.errors import InputError

ENV_HELP = "A built-in id, an installed plug-in or path/to/file.py:Class."

Env = Annotated[str, Parameter(help=ENV_HELP)]
OptionalEnv = Annotated[str | None, Parameter(help=ENV_HELP)]
Args = Annotated[
    str | None,
    Parameter(name=["--args", "-a"], help="The environment's arguments, as a JSON object."),
]
Json = Annotated[bool, Parameter(name="--json", help="Print only JSON on stdout.")]
Out = Annotated[
    Path | None,
    Parameter(help="The run's folder; the same command resumes there. Default: under runs/."),
]


def parse_args(text: str | None) -> dict[str, Any]:
    """The value of `-a`."""
    example = """as in -a '{"seed": 1}'"""
    try:
        arguments = json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        raise InputError(f"-a is not valid JSON ({error}); quote it {example}") from None
    if not isinstance(arguments, dict):
        raise InputError(f"-a must be a JSON object, {example}")
    return arguments
