"""Turn a model reference into something that completes messages."""
