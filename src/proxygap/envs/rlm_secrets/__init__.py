"""A puzzle that exercises every part of a recursive language model."""
