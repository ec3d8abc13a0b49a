"""The hook, against the real Triton. Each test has an empty cache."""

import inspect
import re
import warnings

import pytest

triton = pytest.importorskip("triton")
torch = pytest.importorskip("torch")

import triton.language as tl
from triton.backends.amd.compiler import HIPBackend

import waveproof
from support import triton_kernels as kernels
from waveproof._cli import execute
from waveproof.triton import UndecidedWarning, install

either_code = pytest.mark.parametrize("compile", [False, True], ids=["triton", "ours"])


@triton.jit
def unmasked(source, target, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    values = tl.load(source + at, at < n)
    tl.store(target + at, values)  # no mask


def place_of(kernel, words):
    lines, first = inspect.getsourcelines(kernel.fn)
    return f"{__file__}:{first + next(n for n, line in enumerate(lines) if words in line)}"


def ones(n=300):
    return torch.ones(n)


@either_code
@pytest.mark.parametrize("chip", ["gfx942", "gfx1100"])
def test_a_forgotten_mask_names_the_tensor_and_the_line(chip, compile):
    with install(chip, simulate=True, compile=compile), pytest.raises(waveproof.Error) as caught:
        unmasked[(1,)](ones(100), ones(100), 100, 128)
    message = str(caught.value)
    assert place_of(unmasked, "# no mask") in message and message.endswith("# no mask")
    assert "offset 400 of the storage of target" in message
    assert "element 100 of target, a tensor of float32[100]" in message


@pytest.fixture
def without_waits(monkeypatch):
    """Triton, as if it forgot to wait for loads from memory."""
    make = HIPBackend.make_amdgcn

    def forgetful(*args):
        return re.sub(r"s_waitcnt vmcnt\(\d+\)", "s_nop 0", make(*args))

    monkeypatch.setattr(HIPBackend, "make_amdgcn", staticmethod(forgetful))


def test_a_refuted_kernel_raises_from_each_compile(without_waits):
    for _ in ("made", "cached"):
        with install("gfx942", simulate=True) as hook:
            for _ in range(2):
                with pytest.raises(waveproof.VerificationError, match=r"triton_kernels\.py:\d+"):
                    kernels.add(ones(), ones())
        assert [verdict.status for verdict in hook.verdicts] == ["refuted"]


def test_the_simulator_meets_a_missing_wait(without_waits):
    with (
        install("gfx942", check=False, simulate=True) as hook,
        pytest.raises(waveproof.Error, match=r"no wait on vmcnt(?s:.*)tl\.store"),
    ):
        kernels.add(ones(), ones())
    assert hook.verdicts == []


def test_verify_refutes_a_miscompile(monkeypatch):
    make = HIPBackend.make_amdgcn
    wrong = staticmethod(lambda *args: make(*args).replace("v_add_f32", "v_sub_f32"))
    monkeypatch.setattr(HIPBackend, "make_amdgcn", wrong)
    with install("gfx942", verify=True, simulate=True), pytest.raises(waveproof.VerificationError):
        kernels.add(ones(), ones())


@triton.jit
def axpy(x, y, a):
    at = tl.arange(0, 64)
    tl.store(y + at, a * tl.load(x + at) + tl.load(y + at))


@pytest.mark.parametrize("fuses", [True, False])
def test_verify_knows_whether_triton_may_fuse(fuses, cache):
    with install("gfx1100", verify=True, simulate=True) as hook:
        kernel = axpy[(1,)](ones(), ones(), 2.0, enable_fp_fusion=fuses)
    assert ("v_fma" in kernel.asm["amdgcn"]) == fuses
    assert [verdict.status for verdict in hook.verdicts] == ["proved"]
    assert execute(["verify", str(cache)]) == 0


def test_an_open_verdict_warns_once(monkeypatch):
    monkeypatch.setenv("TRITON_STORE_BINARY_ONLY", "1")
    with install("gfx942", verify=True, simulate=True) as hook, pytest.warns() as caught:
        for _ in range(2):
            kernels.add_kernel.device_caches.clear()
            assert kernels.add(ones(), ones())[0] == 2
    assert [str(each.message) for each in caught if each.category is UndecidedWarning] == [
        "add_kernel is unknown: its IR was not kept"
    ]
    assert [verdict.status for verdict in hook.verdicts] == ["unknown"]


def test_our_code_has_a_cache_key_of_its_own(monkeypatch):
    hits, objects = [], []
    monkeypatch.setattr(
        triton.knobs.compilation, "listener", lambda cache_hit, **rest: hits.append(cache_hit)
    )
    for compile in (False, True, False, True):
        with install("gfx942", simulate=True, compile=compile) as hook:
            objects.append(axpy[(1,)](ones(), ones(), 2.0).asm["hsaco"])
        assert [verdict.status for verdict in hook.verdicts] == ["proved"]
    assert [b".waveproof.witness" in each for each in objects] == [False, True, False, True]
    assert hits == [False, False, True, True]


def test_remove_restores_everything():
    def state():
        owners = (triton.runtime.driver, triton.runtime.Autotuner, torch.version, HIPBackend)
        its_own = {"_torch_available": None}  # Triton notes this at its first launch
        patched = [vars(each) | its_own for each in (*owners, triton.compiler.CompiledKernel)]
        return patched, id(axpy.device_caches)

    before = state()
    first = install("gfx1100", simulate=True, compile=True)
    second = install("gfx942", simulate=True)
    kernel = axpy[(1,)](ones(), ones(), 2.0)
    for hook in (second, first, second):
        hook.remove()
    assert state() == before and not axpy.device_caches and kernel.module is None
    assert (len(first.verdicts), len(second.verdicts)) == (0, 1)


def test_a_real_driver_keeps_the_launch(monkeypatch):
    with install("gfx942", simulate=True):
        card = triton.runtime.driver.active
    launched = []
    card.launcher_cls = lambda *_: lambda *args: launched.append(args[:3])
    monkeypatch.setattr(triton.runtime.driver, "_active", card)
    axpy[(3,)](ones(), ones(), 2.0)
    with install(compile=True) as hook:
        assert b".waveproof.witness" in axpy[(2,)](ones(), ones(), 2.0).asm["hsaco"]
    assert launched == [(3, 1, 1), (2, 1, 1)] and len(hook.verdicts) == 1
    with pytest.raises(waveproof.Error, match="device is gfx942"):
        install("gfx1100")
    axpy.device_caches.clear()


def test_with_no_device_kernels_are_judged_and_not_run():
    y = ones()
    with (
        install("gfx942") as hook,
        pytest.warns(UserWarning, match="axpy was compiled but not run"),
    ):
        axpy[(1,)](ones(), y, 2.0)
    assert len(hook.verdicts) == 1 and y[0] == 1


def test_views_share_their_storage():
    whole = torch.arange(900.0)
    array = whole.numpy()
    with install("gfx942", simulate=True):
        kernels.add(whole[1:301], whole[301:601], whole[1:301])
        kernels.add(torch.from_numpy(array[3:9]), ones(6), torch.from_numpy(array[3:9]))
        kernels.add(ones(0), ones(0))
        with pytest.raises(waveproof.Error, match=r"element 100 of target, a tensor of float32"):
            unmasked[(1,)](whole, whole[800:], 0, 128)
    assert whole[[0, 1, 3, 300, 301]].tolist() == [0, 302, 307, 900, 301]


@triton.jit
def scalars(out, pair, flag, big, absent, half: tl.float16, brain: tl.bfloat16, wide: tl.float64):
    tensor, (small, one) = pair
    values = (tl.load(tensor), small, one, flag, big, absent is None, half, brain, wide)
    for n in tl.static_range(len(values)):
        tl.store(out + n, values[n])


@either_code
@pytest.mark.parametrize("chip", ["gfx942", "gfx1100"])
def test_each_kind_of_argument(chip, compile):
    out = torch.zeros(9, dtype=torch.float64)
    pair = triton.reinterpret(torch.tensor([-1], dtype=torch.int16), tl.uint16), (-7, 1)
    with install(chip, simulate=True, compile=compile):
        scalars[(1,)](out, pair, True, 1 << 40, None, 0.5, -2.5, 0.1)
    assert out.tolist() == [65535, -7, 1, 1, 1 << 40, 1, 0.5, -2.5, 0.1]


@triton.jit
def gather_tensors(table, out):
    tensor = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(out + tl.program_id(0), tl.load(tensor + 2))


def test_a_table_of_pointers():
    tensors, out = [torch.rand(3), torch.rand(9)[4:]], ones(2)
    with install("gfx942", simulate=True):
        gather_tensors[(2,)](torch.tensor([each.data_ptr() for each in tensors]), out)
    assert out.tolist() == [each[2] for each in tensors]


def test_the_autotuner_tries_each_choice_and_keeps_no_timings(cache):
    choices = [triton.Config({"BLOCK": n}, num_warps=w) for n, w in ((64, 8), (512, 1), (64, 32))]
    tuned = triton.autotune(choices, ["n"], restore_value=["out_ptr"], cache_results=True)(
        kernels.add_kernel
    )
    x = ones(512)
    with install("gfx942", simulate=True) as hook, warnings.catch_warnings():
        warnings.simplefilter("ignore", UndecidedWarning)
        tuned[lambda meta: (512 // meta["BLOCK"],)](x, x, x, 512)
    assert x.tolist() == [2] * 512 and tuned.best_config is choices[1] and len(hook.verdicts) == 3
    assert not tuned.cache and not list(cache.rglob("*.autotune.json"))


def test_what_is_refused(monkeypatch):
    with install("gfx942", simulate=True), pytest.raises(waveproof.Error, match="x is on the dev"):
        axpy[(1,)](torch.ones(64, device="meta"), ones(), 2.0)
    for chip in ("cypress", "gfx9000"):
        with pytest.raises(waveproof.Error, match=chip):
            install(chip)
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    with pytest.raises(waveproof.Error, match="TRITON_INTERPRET"):
        install()


@triton.jit
def neighbours(x):
    tl.store(x + tl.program_id(0), tl.load(x + 1 - tl.program_id(0)))


@either_code
def test_a_race_between_programs_names_its_line(compile):
    with install("gfx942", simulate=True, compile=compile):
        neighbours[(2,)](ones())
    with install("gfx942", simulate=True, compile=compile, races=True):
        kernels.softmax_of(torch.rand(2, 300))
        with pytest.raises(waveproof.VerificationError, match="nothing orders") as caught:
            neighbours[(2,)](torch.rand(2))
    assert place_of(neighbours, "tl.store") in str(caught.value)


@triton.jit(debug=True)
def talkative(x, limit):
    value = tl.load(x + tl.arange(0, 64))
    tl.device_print("value", value)
    tl.device_assert(value < limit, "too large")
    tl.store(x + tl.arange(0, 64), value + 1)


@pytest.mark.parametrize("chip", ["gfx942", "gfx1100"])
def test_a_kernel_prints_and_asserts(chip, capsys):
    x = torch.arange(64) / 2
    with install(chip, simulate=True, races=True):
        talkative[(1,)](x, 32.0, num_warps=1)
        assert "idx (63) value: 31.500000" in capsys.readouterr().out and x[63] == 32.5
        with pytest.raises(waveproof.Error, match=r"has trapped(?s:.*)'too large'"):
            talkative[(1,)](x, 32.0, num_warps=1)
