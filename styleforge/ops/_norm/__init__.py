"""InstanceNorm, GroupNorm and SwitchableNorm, which share their two passes over the tensor."""
