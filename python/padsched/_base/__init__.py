"""The library, TVM's modules and targets, and the stored formats."""
