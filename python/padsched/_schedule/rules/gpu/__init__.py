"""The rules for every kind of GPU."""
