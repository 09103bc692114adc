"""Inference: the Stylizer, and the plan by which the fused backend runs a network."""
