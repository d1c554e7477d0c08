"""padsched's benchmarks. Run `python -m bench --help` from the repository root.

`spec` has the vocabulary, `suites` says what is measured and `contenders` how each library is
used. `runner` drives the `worker` processes of a `pool` over shared `memory`, and `results`,
`targets`, `report` and `chart` turn the samples into figures. The harness needs Linux.
`cuda` and `tuning` are commands of their own. The modules that `cuda` shares go into its bundles.
"""
