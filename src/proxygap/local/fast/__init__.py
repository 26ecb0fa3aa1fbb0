"""The fast engine, for the Llama family. docs/speed.md explains why it is fast."""
