"""The passes of the predictive recipe for text and walks."""
