"""Tokenizers that agree with llama.cpp."""
