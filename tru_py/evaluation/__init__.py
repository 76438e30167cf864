"""Scoring written models beside their baselines."""
