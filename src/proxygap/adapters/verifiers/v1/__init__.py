"""The v1 API, of verifiers 0.3.1 and 0.4."""
