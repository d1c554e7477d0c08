"""Decides what becomes of each stage of a function, and builds no kernel."""
