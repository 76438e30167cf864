"""Reading users' files as text, links, walks or histories."""
