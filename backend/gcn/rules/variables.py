"""The variables of patterns: lower case for 32 bits, upper case for 64."""

from waveproof.specs.terms import build as T

a, b, c = (T.var(name, 32) for name in "abc")
k, k2 = T.var("k", 32), T.var("k2", 32)
A, B, C = (T.var(name, 64) for name in "ABC")
K = T.var("kw", 64)
p, q = T.var("p", 1), T.var("q", 1)

# The constant `k` has the form 2^n - 1, for an n from 1 to 31.
k_is_low_mask = T.and_(T.eq(T.and_(k, T.add(k, 1)), 0), T.slt(T.const(0, 32), k))
k_ones = T.unary("popcount", k)
