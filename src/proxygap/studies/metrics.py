"""The names by which a study's claims and panels refer to what its runs measure."""

CLUSTER = "cluster:"
"""With a cluster's name: its share of the rollouts."""
NO_VARIANCE = "no_variance:"
"""With a metric's name: the share of training groups in which it never differs."""
REFERENCE_REWARD = "reference_reward"
"""What the held-out tasks' references earn from a stage's judge."""

BY_STEP, BY_TRAINING_STEP, BY_EXPLOITABILITY = "step", "training_step", "exploitability"
