"""The published CT-0 construction, one file a pass."""
