"""`proxygap new`"""

import shlex
from pathlib import Path

from proxygap.cli.terminal import say
from proxygap.reporting.page import writing_to
from proxygap.scaffold.files import write_environment
from proxygap.scaffold.names import Names


def command(name: str, /, *, out: Path = Path()) -> None:
    """Write a small working environment and its test, for you to edit.

    Args:
        name: Such as my-env, which gives my_env.py with the class MyEnv, and test_my_env.py.
        out: The folder to write them in.
    """
    names, folder = Names.parse(name), out.expanduser()
    with writing_to(folder):
        source, test = write_environment(names, folder)
    env = shlex.quote(f"{source}:{names.class_name}")
    say(f"Wrote {source} and {test}. The reward has a loophole, for you to find.\n")
    say(f"  proxygap tasks {env} -n 3")
    say(f"  proxygap audit {env}")
    say(f"  proxygap train {env} --steps 10")
    say(f"  pytest {shlex.quote(str(test))}")
