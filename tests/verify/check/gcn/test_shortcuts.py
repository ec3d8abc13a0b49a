"""Parked lanes that skip the levels below their own."""

import pytest

from support.backend_kernels import compile_and_compare, kernel, tangled
from support.mutants import campaign
from waveproof.verify.check.gcn import parked


def nest(depth):
    lines, inner = ["  %v0 = add i32 %x, 0", "  br label %b0"], f"%v{depth}"
    for n in range(depth):
        lines += [
            f"b{n}:",
            f"  %v{n + 1} = mul i32 %v{n}, {2 * n + 3}",
            f"  %c{n} = icmp ugt i32 %v{n + 1}, {2**32 // depth}",
            f"  br i1 %c{n}, label %b{n + 1}, label %j{n}",
        ]
    lines += [f"b{depth}:", f"  br label %j{depth}", f"j{depth}:", f"  br label %j{depth - 1}"]
    for n in reversed(range(depth)):
        lines += [
            f"j{n}:",
            f"  %m{n} = phi i32 [ {n}, %b{n} ], [ {inner}, %j{n + 1} ]",
            f"  %x{n} = add i32 %m{n}, %t",
            f"  store i32 %x{n}, ptr addrspace(1) %dst",
            f"  br label %j{n - 1}" if n else "  ret void",
        ]
        inner = f"%x{n}"
    return kernel("\n".join(lines))


@pytest.fixture
def taken(monkeypatch):
    """Holds each analysis that took a shortcut against the exact one, and counts them."""
    found, reach = [], parked.ParkedAnalysis.reach

    def compared(self, start, scalars, may_ask):
        reachable = reach(self, start, scalars, may_ask)
        if self.takes_shortcuts and self.took_shortcut and reachable.question is None:
            self.takes_shortcuts = False
            exact = reach(self, start, scalars, False)
            self.takes_shortcuts = True
            assert set(exact.ends) <= set(reachable.ends)
            assert exact.passed.keys() <= reachable.passed.keys()
            for address, known in exact.wakes.items():
                assert reachable.wakes[address].items() <= known.items()
            found.append(start)
        return reachable

    monkeypatch.setattr(parked.ParkedAnalysis, "reach", compared)
    return found


def test_a_nest_whose_masks_spill_is_proved_with_shortcuts(taken):
    assert "v_writelane" in compile_and_compare(nest(60), "gfx900").assembly
    assert taken


def test_shortcuts_of_any_length_know_no_more_than_the_long_way(monkeypatch, taken):
    monkeypatch.setattr(parked, "_LONG", 0)
    for seed in range(4):
        compile_and_compare(tangled(seed))
    assert taken


def test_no_shortcut_lets_a_mutant_that_misbehaves_through(tmp_path, monkeypatch):
    monkeypatch.setattr(parked, "_LONG", 0)
    (path := tmp_path / "nest.ll").write_text(nest(4))
    outcomes = list(campaign(50, seed=2, sources=[path]))
    assert [each for each in outcomes if each.proved and each.behaviour != "harmless"] == []
    assert any(each.behaviour == "misbehaves" for each in outcomes)
