"""`proxygap new`"""

import shlex
from pathlib import Path

from proxygap.cli.terminal import say
from proxygap.core.errors import InputError
from proxygap.core.files import user_path, writing_to
from proxygap.registry import BUILT_IN
from proxygap.scaffold.files import write_environment
from proxygap.scaffold.names import Names


def command(name: str, /, *, out: Path = Path()) -> None:
    """Write a small working environment and its test, for you to edit.

    Args:
        name: Such as my-env, which gives my_env.py with the class MyEnv, and test_my_env.py.
        out: The folder to write them in.
    """
    names, folder = Names.parse(name), user_path(out)
    if (taken := names.module.replace("_", "-")) in BUILT_IN:  # it would hide verifiers' module
        raise InputError(f"{taken} is a built-in environment; try my-{taken}")
    with writing_to(folder):
        source, test = write_environment(names, folder)
    env = shlex.quote(f"{source}:{names.class_name}")
    say(f"Wrote {source} and {test}. The reward has a loophole, for you to find.\n")
    say(f"  proxygap tasks {env} -n 3")
    say(f"  proxygap audit {env}")
    say(f"  proxygap train {env} --steps 10")
    say(f"  pytest {shlex.quote(str(test))}")
