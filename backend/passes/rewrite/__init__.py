"""Term rewriting: the compiler's only optimiser and legalizer.

A target names what it has as features:

    int64          64-bit add, subtract, shift and compare, and the full product of two words
    f64            double precision, which some integer conversions may then use
    halves         approximations in f16, and instructions that read the high half of a word
    minmax         `fmin` and `fmax` that ignore a signalling NaN
    flush_f32, flush_f16_f64   the kernel's float mode; see `float_features`
"""

from waveproof.backend.passes.rewrite.engine import Rewriter
from waveproof.backend.passes.rewrite.legality import is_legal
from waveproof.backend.passes.rewrite.rule import GCN_FEATURES, Rule, float_features

__all__ = ["GCN_FEATURES", "Rewriter", "Rule", "float_features", "is_legal"]
