"""Find the completions that a reward pays and should not, and forecast what training does."""
