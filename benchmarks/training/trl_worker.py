"""TRL's side: `GRPOTrainer` with the same model, prompts, adapter and optimiser."""

import tempfile
from typing import Any

from datasets import Dataset
from peft import LoraConfig
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from benchmarks.training.work import Cue, environment, noise
from proxygap.core.model import DEFAULT_MODEL
from proxygap.local.adapter import LORA_SETTINGS


class OnCue(TrainerCallback):
    def __init__(self, cue: Cue) -> None:
        self._cue, self._tokens = cue, 0

    def reward(
        self, completions: list[Any], completion_ids: list[list[int]], **_: Any
    ) -> list[float]:
        self._tokens = sum(map(len, completion_ids))
        return [noise(completion[0]["content"]) for completion in completions]

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._cue.wait()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._cue.report(self._tokens)


def main(scratch: str) -> None:
    cue = Cue()
    work, on_cue = cue.work, OnCue(cue)
    config = GRPOConfig(
        output_dir=scratch,
        model_init_kwargs={"dtype": work.dtype},
        use_cpu=work.device == "cpu",
        bf16=False,  # the weights already have the type; autocast would only add casts
        gradient_checkpointing=False,
        per_device_train_batch_size=work.micro_batch,
        gradient_accumulation_steps=work.prompts * work.rollouts // work.micro_batch,
        num_generations=work.rollouts,
        max_completion_length=work.tokens,
        generation_kwargs={"min_new_tokens": work.tokens},
        beta=0.0,
        learning_rate=4e-4,
        lr_scheduler_type="constant",
        adam_beta2=0.99,
        max_steps=1000,
        logging_strategy="no",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    rows = [{"prompt": [m.to_chat() for m in t.messages]} for t in environment().tasks("train")]
    GRPOTrainer(
        DEFAULT_MODEL,
        reward_funcs=on_cue.reward,
        args=config,
        train_dataset=Dataset.from_list(rows),
        peft_config=LoraConfig(**LORA_SETTINGS, task_type="CAUSAL_LM"),
        callbacks=[on_cue],
    ).train()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
