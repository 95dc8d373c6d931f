"""gridlib against Dora and submitit, on the same work in the same run. See docs/benchmarks.md."""
