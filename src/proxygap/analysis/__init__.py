"""Statistics over stored episodes."""
