"""The files that `proxygap new` writes."""
