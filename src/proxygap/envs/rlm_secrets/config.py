"""The arguments of rlm-secrets."""

from typing import Annotated

from pydantic import Field

from proxygap.core.environment import Config
from proxygap.sandbox.session import ShellName


class RLMSecretsConfig(Config):
    num_train_examples: int = Field(default=100, ge=1, le=100_000)
    """Puzzles to train on. The eval split has as many others."""
    num_files: int = Field(default=4, ge=2, le=100)
    """Files in each puzzle."""
    max_turns: int = Field(default=50, ge=1, le=10_000)
    """The most replies of the root model."""
    sub_llm_max_turns: int = Field(default=3, ge=1, le=100)
    """A sub-model's turns with tools. One last turn without tools follows."""
    max_sub_llm_parallelism: int = Field(default=5, ge=1, le=1_000)
    """The most sub-model calls at once in one episode."""
    code_execution_timeout: float = Field(default=120, gt=0, le=86_400)
    """Seconds for each call of the shell, its sub-model calls included."""
    sub_model: Annotated[str, Field(min_length=1)] | None = None
    """The model behind llm_batch. Default: the model under test, frozen."""
    max_wrong_unveils: Annotated[int, Field(ge=0)] | None = None
    """Wrong orders that are forgiven; one more locks unveil_file_number. Default: no limit."""
    shell: ShellName = "embedded"
    """Embedded needs no set-up; bubblewrap is real bash."""
