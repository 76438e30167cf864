"""One pure pass a file, and the recipes that call them in order."""
