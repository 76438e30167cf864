"""GGUF files: their bytes, and the model that they hold."""
