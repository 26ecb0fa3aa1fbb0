"""On-policy GRPO with LoRA."""
