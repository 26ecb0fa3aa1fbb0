"""Offline HTML pages, with their figures and tables."""
