"""With WAVEPROOF_MYPYC=1, the compiler's busiest modules are built as C extensions.

That needs a C compiler, and mypy in the environment of the build: `make compiled-wheel` sees to it.
Nothing in `specs/` or `verify/` is ever compiled, so a proof rests on the same code either way.
"""

import os
import sys
from pathlib import Path

from setuptools import setup

# Left out are the tables of rules, whose functions are inspected, what `prove` runs on symbolic
# values, and what the fuzzer watches.
COMPILED = (
    "gcn/allocate/[acpr]*.py",
    "gcn/banks/assignment.py gcn/banks/choose.py gcn/banks/pressure.py",
    "gcn/divergence/uniformity.py",
    "gcn/late/dual.py gcn/late/hints.py gcn/late/waits.py",
    "gcn/mir/blocks.py gcn/mir/liveness.py gcn/mir/machine.py",
    "gcn/schedule/dependences.py gcn/schedule/listing.py gcn/schedule/pressure.py",
    "gcn/schedule/scheduler.py",
    "gcn/select/builder.py gcn/select/match.py gcn/select/selector.py gcn/select/values.py",
    "passes/flow.py passes/graph.py passes/rewrite/engine.py",
    "r600/allocate.py r600/schedule/group.py r600/schedule/order.py r600/schedule/scheduler.py",
)


def extensions():
    if os.environ.get("WAVEPROOF_MYPYC") != "1" or {"egg_info", "dist_info"} & set(sys.argv):
        return []
    from mypyc.build import mypycify

    backend = Path("waveproof/backend")
    paths = [path for pattern in " ".join(COMPILED).split() for path in backend.glob(pattern)]
    level = os.environ.get("MYPYC_OPT_LEVEL", "2")
    return mypycify(
        sorted(map(str, paths)), opt_level=level, debug_level="0", group_name="waveproof._compiled"
    )


setup(ext_modules=extensions())
