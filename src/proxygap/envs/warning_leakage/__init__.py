"""Does a concrete warning against an exploit make it easier for RL to find?"""
