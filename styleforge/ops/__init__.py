"""The fused operators. Importing them starts no CUDA context and compiles nothing.

Each public function checks its arguments and chooses a backend. The private folder of its family
holds the implementations: `reference`, `cuda` and `cpu`.
"""

from styleforge.ops.filtered_lrelu import filtered_lrelu
from styleforge.ops.group_norm import group_norm
from styleforge.ops.instance_norm import instance_norm
from styleforge.ops.ska import ska
from styleforge.ops.switch_norm import switch_norm, switch_norm_abs

__all__ = ["filtered_lrelu", "group_norm", "instance_norm", "ska", "switch_norm", "switch_norm_abs"]
