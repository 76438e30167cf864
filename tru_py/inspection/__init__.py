"""Describing a model, and explaining its predictions."""
