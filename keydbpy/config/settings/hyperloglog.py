"""When a HyperLogLog changes its form."""

from keydbpy.config.setting import memory

HLL_SPARSE_MAX_BYTES = memory(
    "hll-sparse-max-bytes", 3000, "The size past which a sparse HyperLogLog becomes dense (12 KB)."
)
