"""Run the one definition of an environment in other tools: verifiers, prime-rl, TRL and Inspect."""
