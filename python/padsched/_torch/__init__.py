"""The back end of `torch.compile`. Only torch imports it, through an entry point."""
