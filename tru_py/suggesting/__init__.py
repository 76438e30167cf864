"""Suggestions from a model of links, walks or histories, and the rows that keep them up to date."""
