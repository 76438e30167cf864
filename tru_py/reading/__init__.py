"""Reading users' files into corpora and links."""
