#!/usr/bin/env bash
# Builds the committed tree with mypyc, and holds that wheel against the checkout's plain Python:
# the same bytes on every family of chips, and a fuzzer and proofs that still work.
# Usage: tools/check_compiled.sh, after `make lint test`
set -euo pipefail
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
python=${PYTHON:-$checkout/.venv/bin/python}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

git clone --quiet "$checkout" clone
# Optimising the C would double the time of this check, and test nothing of ours.
WAVEPROOF_MYPYC=1 MYPYC_OPT_LEVEL=0 "$python" -m pip wheel --quiet --disable-pip-version-check \
    --no-deps --no-build-isolation --wheel-dir wheels ./clone
"$python" -m zipfile -e wheels/*.whl compiled
if find compiled/waveproof/{specs,verify} -name '*.so' | grep .; then
    echo "the trusted base must stay Python" >&2 && exit 1
fi

cat >digests.py <<'END'
import hashlib, pathlib, sys, waveproof
from waveproof.backend.gcn.select import selector
assert selector.__file__.endswith(sys.argv[1]), selector.__file__
for path in sorted(pathlib.Path("clone/tests/cases/kernels").glob("*.ll")):
    for mcpu in ("gfx900", "gfx942", "gfx1100", "cypress"):
        try:
            outcome = hashlib.sha256(waveproof.compile(path, mcpu=mcpu).binary).hexdigest()
        except waveproof.Error as error:
            outcome = error
        print(path.name, mcpu, outcome)
END
"$python" digests.py .py >plain.txt
export PYTHONPATH=$work/compiled
"$python" digests.py .so | diff plain.txt -
"$python" -m waveproof fuzz --mcpu gfx1100 --programs 20 --seed 1 --out campaign >/dev/null
"$python" -m waveproof prove --only 'banks/repair/*' --only banks/sources/v_add_f32 >/dev/null
echo "the compiled wheel gives the same $(wc -l <plain.txt) outcomes"
