"""padsched's benchmarks. Run `python -m bench --help` from the repository root. They need Linux.

`spec` has the vocabulary, `suites` says what is measured and `contenders` how each library is used.

`cpu` and `cuda` each turn a suite into steps that take samples, and the rest is common.
`runner` takes the steps, each library runs in a `worker`, and `results` keeps the samples. `goals`,
`report` and `chart` turn those into figures, and `publish` puts the figures into the docs.

The package is copied into each CUDA bundle, so the common modules import nothing but numpy.
"""
