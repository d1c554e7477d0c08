"""The spellings of ATen calls as steps, by their kind."""
