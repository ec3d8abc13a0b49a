"""The opcodes in which DPP moves the second source."""

# The chip swaps the sources of these before DPP moves the first, against AMD's guides. That was
# measured for llvm-project PR 216835. A reversed subtraction of floats is not affected.
REVERSED_DIFFERENCES = frozenset(
    f"v_subrev_{each}" for each in ("nc_u32", "co_u32", "co_ci_u32", "u16")
)
REVERSED_SHIFTS = frozenset(
    f"v_{shift}{width}" for shift in ("lshlrev_b", "lshrrev_b", "ashrrev_i") for width in (16, 32)
)
