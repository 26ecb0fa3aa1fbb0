"""GRPO training. Start with loop.py."""
