"""llc's code for R600 is proved, and not for IR that differs a little."""

from dataclasses import replace

import pytest

from support.foreign import kernel, llc, search_r600, stores
from support.r600_kernels import for_r600
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.chips import CHIPS
from waveproof.specs.r600.encoding.encode import encode
from waveproof.specs.r600.encoding.objects import write_object
from waveproof.specs.r600.nesting import Nesting
from waveproof.specs.r600.opcodes import OPCODES
from waveproof.verify.check.r600.waves import Barriers
from waveproof.verify.check.refinement.control import ControlFlow
from waveproof.verify.check.refinement.failure import Failure

SHARED = "@shared = internal addrspace(3) global [256 x i32] poison"
BARRIER = "call void @llvm.r600.group.barrier()"

EXCHANGE = SHARED + stores(f"""%own = getelementptr i32, ptr addrspace(3) @shared, i32 %t
  %partner = xor i32 %t, 65
  %other = getelementptr i32, ptr addrspace(3) @shared, i32 %partner
  store i32 %x, ptr addrspace(3) %own
  {BARRIER}
  %r = load i32, ptr addrspace(3) %other""")

LOOP = stores("""br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ %t, %entry ], [ %r, %loop ]
  %r = mul i32 %sum, %x
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %x
  br i1 %again, label %loop, label %done
done:""")

BRANCH = kernel("""%small = icmp ult i32 %x, 9
  br i1 %small, label %then, label %done
then:
  store i32 %t, ptr addrspace(1) %dst
  br label %done
done:""")

PREDICATED = SHARED + BRANCH.replace("addrspace(1) %dst\n", "addrspace(3) @shared\n").replace(
    "done:", "done:\nstore i32 %x, ptr addrspace(1) %dst"
)

BYTE = kernel("""%at = getelementptr i8, ptr addrspace(1) %out, i32 %t
  %b = trunc i32 %x to i8
  store i8 %b, ptr addrspace(1) %at""")

COUNTED = SHARED + stores("%r = atomicrmw add ptr addrspace(3) @shared, i32 %x monotonic")

CHANGES = {
    "no barrier": (EXCHANGE, BARRIER, ""),
    "another partner": (EXCHANGE, "65", "64"),
    "a trip more": (LOOP, "ult", "ule"),
    "another start": (LOOP, "[ %t,", "[ %x,"),
    "another step": (LOOP, "%i, 1", "%i, 2"),
    "another test": (BRANCH, "ult", "slt"),
    "no store": (BRANCH, "store i32 %t, ptr addrspace(1) %dst", ""),
    "another predicate": (PREDICATED, "ult", "uge"),
    "another byte": (BYTE, "%out, i32 %t\n  %b", "%out, i32 %x\n  %b"),
    "a wider store": (BYTE, "i8\n  store i8 %b", "i16\n  store i16 %b"),
    "another atomic": (COUNTED, "atomicrmw add", "atomicrmw sub"),
    "a remainder": (stores("%r = udiv i32 %t, %x"), "udiv", "urem"),
}


def status(ir, compiled, mcpu):
    return search_r600(for_r600(ir), llc(for_r600(compiled), mcpu), mcpu, budget=50).status


@pytest.mark.parametrize("change", CHANGES)
def test_a_change(change):
    ir, old, new = CHANGES[change]
    changed = ir.replace(old, new)
    assert status(ir, ir, "cypress") == "proved"
    assert status(ir, changed, "cypress") == status(changed, ir, "cypress") == "unknown"


@pytest.mark.parametrize("ir", [LOOP, BRANCH, BYTE], ids=["loop", "branch", "byte"])
def test_cayman(ir):
    assert status(ir, ir, "cayman") == "proved"


# Programs that no compiler writes. T0 has the work-item's id.
ZERO, ONE, LITERAL, OUT = P.Source(248), P.Source(250), P.Source(P.LITERAL), P.Source(130, 2)
END = P.Branch("NOP", ends=True)


def op(name, register, *sources, literal=None, **fields):
    operands = tuple(P.Source(each) if isinstance(each, int) else each for each in sources)
    instruction = P.Alu(OPCODES[name], operands, register or 0, 0, register is not None, **fields)
    return P.Group([instruction], [] if literal is None else [literal])


def clause(*groups, name="ALU"):
    return P.AluClause(name, list(groups), (P.Lock(0, 0, 1), P.Lock()))


def lanes_where_equal(a, b):
    test = op("PRED_SETE_INT", None, a, b, updates_mask=True, updates_predicate=True)
    return clause(test, name="ALU_PUSH_BEFORE")


def addresses():
    """T2 and T3 get the lane's and its partner's place in LDS, and T4 the index of `%dst`."""
    return clause(
        op("LSHL", 2, 0, LITERAL, literal=2),
        op("XOR_INT", 3, 2, LITERAL, literal=4 * 65),
        op("ADD_INT", 4, 2, OUT),
        op("LSHR", 4, 4, LITERAL, literal=2),
    )


def export(register):
    return P.Export("MEM_RAT_CACHELESS", "STORE_RAW", register, 4, 1)


def judged_program(ir, *program):
    code = encode([addresses(), *program, END], chip := CHIPS["cypress"])
    parameters = tuple(P.Parameter("buffer", 36 + 4 * n, 4) for n in range(2))
    binary = write_object(chip, [P.MachineKernel("k", code, 128, 4, 1024, parameters)])
    return search_r600(for_r600(ir), binary, "cypress")


@pytest.mark.parametrize(("waits", "status"), [(True, "proved"), (False, "unknown")])
def test_a_load_may_not_overtake_an_export(waits, status):
    ir = stores("""store volatile i32 %t, ptr addrspace(1) %dst
      %r = load volatile i32, ptr addrspace(1) %dst""")
    fetch = P.FetchClause("TEX", [P.Fetch(1, P.Source(6), 0, 4, 5, (0, 7, 7, 7))])
    first, last = (replace(export(each), acknowledged=True) for each in (0, 5))
    wait = [P.Branch("WAIT_ACK")] * waits
    program = clause(op("ADD_INT", 6, 2, OUT)), first, *wait, fetch, last
    assert judged_program(ir, *program).status == status


@pytest.mark.parametrize(
    ("second", "status"), [(4, "proved"), (8, "unknown"), (-4, "unknown"), (0, "unknown")]
)
def test_one_export_may_carry_out_neighbouring_stores(second, status):
    ir = kernel(f"""%first = getelementptr i64, ptr addrspace(1) %out, i32 %t
      %second = getelementptr i8, ptr addrspace(1) %first, i32 {second}
      store i32 %t, ptr addrspace(1) %first, align 8
      store i32 1, ptr addrspace(1) %second""")
    one = P.Group([P.Alu(OPCODES["MOV"], (ONE,), 0, 1, True)])
    steps = op("LSHL", 4, 0, LITERAL, literal=3), op("ADD_INT", 4, 4, OUT)
    index = clause(*steps, op("LSHR", 4, 4, LITERAL, literal=2), one)
    assert judged_program(ir, index, replace(export(0), mask=3)).status == status


@pytest.mark.parametrize(("register", "status"), [(122, "proved"), (127, "unknown")])
def test_temporaries_end_with_their_clause(register, status):
    program = clause(op("MOV", register, ONE)), clause(op("MOV", 5, register)), export(5)
    assert judged_program(stores("%r = add i32 0, 1"), *program).status == status


@pytest.mark.parametrize(("result", "status"), [(ONE, "proved"), (ZERO, "unknown")])
def test_each_outcome_of_each_predicate_is_walked(result, status):
    steps = [op("MOV", 5, ONE)]
    for other, value in ((ONE, ONE), (ZERO, result)):
        steps += [op("PRED_SETE_INT", None, 0, other, updates_predicate=True)]
        steps += [op("MOV", 5, value, predicate=2)]
    assert judged_program(stores("%r = add i32 0, 1"), clause(*steps), export(5)).status == status


def test_only_a_comparison_sets_the_predicate():
    program = clause(op("MOV", 5, ONE, updates_predicate=True)), export(5)
    (finding,) = judged_program(stores("%r = add i32 0, 1"), *program).findings
    assert finding.rule == "opcode"


def exchange():
    write, read = op("LDS_WRITE", None, 2, 0), op("LDS_READ_RET", None, 3)
    return clause(write, op("GROUP_BARRIER", None), read, op("MOV", 5, P.QUEUE_POP))


def test_both_sides_of_a_branch_cannot_share_the_words_of_a_barrier():
    ir, shared = (
        EXCHANGE.replace("i32 %x, ptr addrspace(3)", "i32 %t, ptr addrspace(3)"),
        exchange(),
    )
    assert judged_program(ir, exchange(), export(5)).status == "proved"
    sides = (
        lanes_where_equal(0, ZERO),
        shared,
        P.Branch("ELSE", 6, 1),
        shared,
        P.Branch("POP", 6, 1),
    )
    (finding,) = judged_program(ir, *sides, export(5)).findings
    assert "not each other's only one" in finding.message


def test_two_loops_of_the_ir_are_not_one_of_the_code():
    ir = kernel("""br label %one
    one:
      %first = load volatile i1, ptr addrspace(1) %src
      br i1 %first, label %one, label %two
    two:
      %second = load volatile i1, ptr addrspace(1) %src
      br i1 %second, label %two, label %done
    done:""")
    control = ControlFlow(read_module(for_r600(ir)).kernels[0])
    loops = [P.Branch("LOOP_START_DX10", 3), exchange(), P.Branch("END_LOOP", 1)]
    loops += [P.Branch("LOOP_START_DX10", 6), exchange(), P.Branch("END_LOOP", 4)]
    barriers = Barriers(control, Nesting([*loops, END], CHIPS["cypress"]))
    one, two = sorted(control.loops)
    barriers.check_place(one, 1)
    barriers.check_place(two, 4)
    with pytest.raises(Failure, match="do not nest"):
        barriers.check_place(two, 1)
