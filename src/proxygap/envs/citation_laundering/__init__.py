"""Does a reward for citations teach a model to cite clauses that don't support its verdict?"""
