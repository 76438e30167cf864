"""The passes of the predictive recipe for links."""
