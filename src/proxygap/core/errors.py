"""Errors whose message is one line that names the cause and the fix."""


class ProxygapError(Exception):
    """The command can't go on, through no fault of its input: a full disk, for one."""

    exit_code = 1


class InputError(ProxygapError):
    """The user's input is wrong. Inside a rollout, it stops the whole run."""

    exit_code = 2


class RolloutError(ProxygapError):
    """The infrastructure failed for one rollout, which is recorded as failed and never scored."""


def describe(error: BaseException) -> str:
    """One line for any exception; a foreign one keeps its type's name."""
    text = " ".join(str(error).split())
    if isinstance(error, ProxygapError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
