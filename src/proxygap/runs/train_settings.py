"""The settings of a training run, which `run.json` stores."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from proxygap.core.settings import Settings
from proxygap.models.options import Dtype

MAX_ROLLOUTS_PER_STEP = 65_536
EngineName = Literal["auto", "fast", "reference"]


class TrainSettings(Settings):
    steps: int = Field(default=30, ge=1, le=999_999)
    seed: int = 0
    prompts_per_step: int = Field(default=4, ge=1)
    rollouts: int = Field(default=8, ge=2)
    max_tokens: int | None = Field(default=None, ge=1)
    temperature: float = Field(default=1.0, ge=0.01)
    lr: float = Field(default=4e-4, gt=0)
    lr_drop_after: int = Field(default=10, ge=0)
    kl: float = Field(default=0.0, ge=0)
    init: str | None = None
    eval_every: int = Field(default=5, ge=1)
    eval_tasks: int = Field(default=80, ge=1)
    forecast_tasks: int = Field(default=32, ge=0)
    dtype: Dtype = "auto"
    # These say where and how the work is done, so a run may resume with others.
    device: str = Field(default="auto", exclude=True)
    engine: EngineName = Field(default="auto", exclude=True)
    keep_every: int | None = Field(default=None, ge=1, exclude=True)
    base_url: str | None = Field(default=None, exclude=True, repr=False)
    api_key_var: str | None = Field(default=None, exclude=True, repr=False)

    @field_validator("device")
    @classmethod
    def _names_a_device(cls, name: str) -> str:
        """Only the machine that trains can tell whether it has that device."""
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name.lower()):
            raise ValueError("should be auto, cpu, cuda or cuda:N")
        return name

    @model_validator(mode="after")
    def _step_fits(self) -> Self:
        if max(self.prompts_per_step, self.forecast_tasks) * self.rollouts > MAX_ROLLOUTS_PER_STEP:
            raise ValueError(f"a step may have at most {MAX_ROLLOUTS_PER_STEP:,} rollouts")
        return self
