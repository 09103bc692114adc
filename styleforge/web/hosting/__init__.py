"""What it takes to serve many visitors, also on ZeroGPU. docs/hosting.md describes it."""
