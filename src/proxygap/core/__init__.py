"""The types and the rollout loop that everything else builds on."""
