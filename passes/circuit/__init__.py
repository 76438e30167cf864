"""Components, and how a list of them becomes a llama. Every predictive recipe builds on this."""
