"""The rules for LLVM and C."""
