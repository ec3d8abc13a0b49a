"""What the choice of banks gains: the code with `choose-banks`, over that with the defaults alone.

python benchmarks/banks.py --mcpu CHIP FILE.ll...
"""

import argparse
import re
from pathlib import Path
from statistics import geometric_mean

import waveproof

_INSTRUCTION = re.compile(r"^\t(?!\.|s_delay_alu|s_clause)(\w+)", re.MULTILINE)


def instructions(path: Path, mcpu: str, disabled: tuple[str, ...]) -> int:
    built = waveproof.compile(path, mcpu=mcpu, disable_passes=disabled)
    return len(_INSTRUCTION.findall(built.assembly))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mcpu", required=True)
    parser.add_argument("files", nargs="+", type=Path)
    options = parser.parse_args()
    ratios = [
        instructions(path, options.mcpu, ()) / instructions(path, options.mcpu, ("choose-banks",))
        for path in options.files
    ]
    shorter, longer = sum(each < 1 for each in ratios), sum(each > 1 for each in ratios)
    print(
        f"{options.mcpu}: instructions over those with default banks: {geometric_mean(ratios):.3f},"
        f" from {min(ratios):.2f} to {max(ratios):.2f}; {shorter=}, {longer=}, of {len(ratios)}"
    )


if __name__ == "__main__":
    main()
