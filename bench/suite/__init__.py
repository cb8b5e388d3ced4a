"""The benchmarks. `cases` holds one a file, and `rig` the real programs that they drive."""
