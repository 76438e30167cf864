"""The NumPy forward, and generation on it."""
