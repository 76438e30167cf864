"""Scoring a model on data that is already in its tokens."""
