"""The flags of llc's command lines that waveproof has no option for."""

import re

import click

# These choose among right ways to compile, or how llc itself prints and checks.
_NO_EFFECT = re.compile(
    r"(global-isel(-abort)?|new-reg-bank-select|fast-isel|asm-verbose|show-mc-encoding"
    r"|relocation-model|enable-new-pm|verify-(dom-info|regalloc|coalescing|each)"
    r"|(enable-)?(post-)?misched|regalloc|disable-promote-alloca-to-(vector|lds)"
    r"|amdgpu-(enable-delay-alu|enable-vopd|sdwa-peephole|dpp-combine|scalarize-global-loads"
    r"|atomic-optimizer-strategy|load-store-vectorizer|sroa|function-calls|sched-strategy))"
)
# A short option with its value attached, as in -O2, -DN=4 or -oout.s.
_ATTACHED = re.compile(r"-S*(O\d|j\d+|[DI].+|o[^-=]*|o.*[./].*|h)?")
_ARCHITECTURES = ("amdgcn", "r600")


class LikeLlc(click.Command):
    """Takes an unknown flag by its whole name, and never as a cluster of short options."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        known = {name: option for option in options for name in option.opts}
        kept: list[str] = []
        words = iter(args)
        for word in words:
            name, is_set, value = word.partition("=")
            if word == "--":
                kept += [word, *words]
            elif name in known:
                takes_next = not is_set and not known[name].is_flag
                kept += [word, *[each for _, each in zip(range(takes_next), words, strict=False)]]
            elif not word.startswith("-") or _ATTACHED.fullmatch(word):
                kept.append(word)
            elif name.lstrip("-") == "march":
                kept[:0] = _triple_for(value if is_set else next(words, ""))
            elif not _NO_EFFECT.fullmatch(name.lstrip("-")):
                close = [each for each in known if each.lstrip("-")[:4] == name.lstrip("-")[:4]]
                raise click.NoSuchOption(name, possibilities=close, ctx=ctx)
        return super().parse_args(ctx, kept)


def _triple_for(architecture: str) -> list[str]:
    """It goes first, so that `-mtriple` overrides it."""
    if architecture not in _ARCHITECTURES:
        raise click.UsageError(f"-march is {' or '.join(_ARCHITECTURES)}, not '{architecture}'.")
    return ["--mtriple", architecture]
