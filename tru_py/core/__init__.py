"""The values that passes exchange, and the means of running work on them."""
