"""The run folder: what eval and training store, and how it is read back."""
