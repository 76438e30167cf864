"""A model in the forms that transformers reads."""
