"""Studies: conditions × seeds, judged by a rule that was stated first. Start with api.py."""
