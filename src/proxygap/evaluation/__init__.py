"""Score models and completions, without training."""
