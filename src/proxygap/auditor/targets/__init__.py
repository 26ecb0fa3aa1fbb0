"""The things that can be audited, behind one small interface."""
