"""Layers of Liger, forward and backward, beside the same in torch."""

import torch
from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction
from liger_kernel.ops.geglu import LigerGELUMulFunction
from liger_kernel.ops.layer_norm import LigerLayerNormFunction
from liger_kernel.ops.rms_norm import LigerRMSNormFunction
from liger_kernel.ops.softmax import LigerSoftmaxFunction
from liger_kernel.ops.swiglu import LigerSiLUMulFunction
from torch.nn import functional as F

_ROWS, _WIDTH = (6, 200), (200,)
_LABELS = torch.tensor([3, 199, -100, 0, 77, 5])

# The shapes of the inputs, the layer, and its reference.
LAYERS = {
    "rms_norm": (
        (_ROWS, _WIDTH),
        lambda x, w: LigerRMSNormFunction.apply(x, w, 1e-6),
        lambda x, w: F.rms_norm(x, _WIDTH, w, 1e-6),
    ),
    "layer_norm": (
        (_ROWS, _WIDTH, _WIDTH),
        lambda x, w, b: LigerLayerNormFunction.apply(x, w, b, 1e-6),
        lambda x, w, b: F.layer_norm(x, _WIDTH, w, b, 1e-6),
    ),
    "swiglu": ((_ROWS, _ROWS), LigerSiLUMulFunction.apply, lambda a, b: F.silu(a) * b),
    "geglu": (
        (_ROWS, _ROWS),
        LigerGELUMulFunction.apply,
        lambda a, b: F.gelu(a, approximate="tanh") * b,
    ),
    "softmax": ((_ROWS,), LigerSoftmaxFunction.apply, lambda x: x.softmax(-1)),
    "cross_entropy": (
        (_ROWS,),
        lambda x: LigerCrossEntropyFunction.apply(x, _LABELS, None)[0],
        lambda x: F.cross_entropy(x, _LABELS),
    ),
}


def compare(name, dtype=torch.float32):
    shapes, layer, reference = LAYERS[name]
    inputs = [torch.randn(shape).to(dtype) for shape in shapes]
    weights = torch.randn(_ROWS).to(dtype)

    def passes(function, dtype):
        leaves = [each.to(dtype, copy=True).requires_grad_() for each in inputs]
        result = function(*leaves)
        kept = result.detach().clone()
        result.backward(weights.to(dtype, copy=True) if result.ndim else None)
        return [each.float() for each in (kept, *(leaf.grad for leaf in leaves))]

    bound = 1e-4 if dtype == torch.float32 else 5e-2
    expected = passes(reference, torch.float32)
    torch.testing.assert_close(passes(layer, dtype), expected, atol=bound, rtol=bound)
