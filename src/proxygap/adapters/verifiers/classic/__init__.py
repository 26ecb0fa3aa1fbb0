"""The classic API, of verifiers 0.1.14 to 0.3."""
