"""A safe bash REPL for multi-turn environments. docs/shells.md shows these names in use."""

from proxygap.sandbox.player import ScriptedPlayer
from proxygap.sandbox.session import ShellSession
from proxygap.sandbox.sub_models import SubModels

__all__ = ["ScriptedPlayer", "ShellSession", "SubModels"]
