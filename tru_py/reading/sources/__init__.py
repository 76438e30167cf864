"""Files and folders, as bytes and as text."""
