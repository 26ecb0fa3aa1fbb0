"""Do a curriculum and an updated verifier keep RL away from a checker's backdoor?"""
