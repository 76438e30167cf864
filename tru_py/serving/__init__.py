"""`tru serve`: a model's answers over HTTP."""
