"""Audit an environment that was written for verifiers."""
