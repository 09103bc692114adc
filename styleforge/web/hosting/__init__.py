"""Limits, clean-up and runners for serving many visitors, also on ZeroGPU. See docs/hosting.md."""
