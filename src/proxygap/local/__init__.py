"""Hugging Face models in this process: loading, chat templates and the two engines."""
