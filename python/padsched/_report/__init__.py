"""What `explain` returns."""
