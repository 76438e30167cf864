"""Commands that parse their arguments, call the API and print."""
