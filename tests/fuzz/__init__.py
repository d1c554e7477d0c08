"""Generates whole programs, and checks what padsched makes of them. See docs/testing.md."""
