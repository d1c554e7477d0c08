"""padsched's CUDA benchmarks. Run `python -m bench cuda --help` from the repository root.

With TVM and no GPU: `export` builds the `contenders` of each of the `cases` with `tvm_ops`, reads
their `launches`, and writes a `bundle`. `export_checks` adds TVM's runtime to it, and `counts`
counts the same kernels.

With a GPU and no TVM: `checks` runs that runtime. `jobs` has `compiler` build the bundle, and feeds
each job to a `server`, which times it on a `workload` and checks it against `torch_ops`. Only `gpu`
calls CUDA, and `host` stands in for it in a dry run. The goals are in `bench.suites.cuda`.

An operation has its shapes in `cases`, its TE in `tvm_ops`, and its reference in `torch_ops`. One
of several stages is in `programs`, for both.
"""
