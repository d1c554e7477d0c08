"""What a user calls on a `Schedule`."""
