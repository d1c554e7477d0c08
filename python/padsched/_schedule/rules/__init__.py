"""For each kind of kernel, which stages it takes and in what shape."""
