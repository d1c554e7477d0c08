"""Builds the regions that the back end of `torch.compile` describes."""
