"""ONNX graphs, for `from_onnx`."""
