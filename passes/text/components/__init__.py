"""The mechanisms of a sequence model, one to a file."""
