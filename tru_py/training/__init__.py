"""Training with torch, from scratch or from a compiled model."""
