"""Issuing a model's certificate, and checking it."""
