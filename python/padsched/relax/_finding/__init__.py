"""Finds the pads that an importer spelt with other operators."""
