import random

import msgpack
import pytest

from waveproof.specs.errors import Error
from waveproof.specs.terms import build as T
from waveproof.specs.terms.operations import FLUSH
from waveproof.specs.witness import Covers, Cut, Holds, KernelWitness, Location, Step, stored

X = T.var("x", 32)
WIDE = T.concat(X, T.const(1 << 70, 96))
KEPT = Holds(Location("s", 4), X)
SAMPLE = {
    "k": KernelWitness(
        expansions=("memcpy",),
        layout={"tile": 64},
        data_address=4096,
        steps={T.mul(X, 2): Step(T.shl(X, 1)), T.binary("udiv", X, 4): Step(T.lshr(X, 2), "div")},
        cuts=[
            Cut(24, 1, (Holds(Location("v", 3), T.floating("fsqrt", X, mode=FLUSH)), KEPT)),
            Cut(32, 2, (KEPT,)),
        ],
        results={8: (Holds(Location("mask", 106), T.eq(WIDE, 0)),)},
        covers={16: (Covers(2, -4, 1),)},
    )
}
STORED_VERSION_1 = bytes.fromhex(
    "83a776657273696f6e01a57465726d739d93a376617220a17893a5636f6e737420c4010295a36d756c2000000193"
    "a5636f6e737420c4010195a373686c2000000393a5636f6e737420c4010495a4756469762000000595a46c736872"
    "2000000194a5667371727420100093a5636f6e737460c40900000000000000004095a6636f6e636174cc80000009"
    "93a5636f6e7374cc80c40095a2657101000a0ba76b65726e656c7381a16b87aa657870616e73696f6e7391a66d65"
    "6d637079a66c61796f757481a474696c6540ac646174615f61646472657373cd1000a5737465707392930204a093"
    "0607a3646976a46375747392941801909293a176030893a17304009420029193a176030890a7726573756c747391"
    "92089193a46d61736b6a0ca6636f76657273919210919302fc01"
)


def test_version_1_stays_readable():
    assert stored.unpack(STORED_VERSION_1) == SAMPLE


def test_a_deep_term_survives():
    term = X
    for _ in range(5000):
        term = T.mul(T.add(term, 1), X)
    deep = {"k": KernelWitness(steps={term: Step(X)})} | {"sample": SAMPLE["k"]}
    assert stored.unpack(stored.pack(deep)) == deep


@pytest.mark.parametrize(
    "row",
    [
        ["add", 32, 0, 0, 1],
        ["add", 8, 0, 0, 0],
        ["add", 32, 0, 0],
        ["add", 32, 1, 0, 0],
        ["add", 32, 0, 0, 2],
        ["add", 32, 0, 0, -1],
        ["fadd", 8, 0, 1, 1],
        ["fadd", 32, 1, 0, 0],
        ["sitofp", 8, 0, 0],
        ["fptosi", 32, 0, 1],
        ["extract", 8, 30, 0],
        ["zext", 8, 0, 0],
        ["concat", 32, 0, 0, 1],
        ["const", 32, 0, 0],
        ["const", 0, b""],
        ["var", 1 << 40, "x"],
        ["launch", 32, 0, 0],
    ],
    ids=str,
)
def test_an_ill_formed_term_is_refused(row):
    terms = [["var", 32, "x"], ["var", 8, "y"], row]
    with pytest.raises(Error, match="damaged witness"):
        stored.unpack(msgpack.packb({"version": 1, "terms": terms, "kernels": {}}))


def test_another_version_is_named():
    with pytest.raises(Error, match="version 2"):
        stored.unpack(msgpack.packb({"version": 2}))


def test_damage_is_an_error():
    chooser, refused = random.Random(2), 0
    for _ in range(2000):
        damaged = bytearray(STORED_VERSION_1)
        damaged[chooser.randrange(len(damaged))] = chooser.randrange(256)
        try:
            stored.unpack(bytes(damaged))
        except Error:
            refused += 1
    assert refused > 1000
