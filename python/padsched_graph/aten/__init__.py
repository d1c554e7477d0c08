"""Reads graphs of ATen calls, for the importer and for the back end of `torch.compile`."""
