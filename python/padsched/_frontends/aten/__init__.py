"""torch's ATen graphs, for `from_exported_program` and for the back end of `torch.compile`."""
