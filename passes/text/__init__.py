"""The recipes for text and walks."""
