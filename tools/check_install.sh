#!/usr/bin/env bash
# Installs the committed tree as a wheel and from its git URL, and runs the main job with each,
# outside the checkout and beside a user's own `verify.py` and `backend/`.
# Usage: tools/check_install.sh [PYTHON...]
set -euo pipefail
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

git clone --quiet "$checkout" clone
mkdir -p user/backend
echo 'raise SystemExit("a module of the user was imported")' | tee user/{verify,backend/__init__}.py >user/specs.py
cp clone/examples/{saxpy.ll,saxpy.py,missing_wait.s} user

pip() { venv/bin/python -m pip --quiet --disable-pip-version-check "$@"; }

main_job() (
    cd user
    ../venv/bin/python saxpy.py
    ../venv/bin/python -m waveproof compile saxpy.ll --mcpu gfx1100 --verify --report saxpy.html
    ../venv/bin/waveproof verify saxpy.ll saxpy.hsaco
    ../venv/bin/waveproof asm missing_wait.s --mcpu gfx1100 -o twice.o
)

# Every tracked file of the four packages must have been installed.
nothing_missing() {
    local site
    site=$(venv/bin/python -c 'import waveproof; print(waveproof.__path__[0])')
    git -C clone ls-files waveproof backend specs verify | while read -r file; do
        [ -e "$site/${file#waveproof/}" ] || { echo "not installed: $file" >&2 && exit 1; }
    done
}

for python in "${@:-python3}"; do
    "$python" -m venv --clear venv
    pip wheel --no-deps --wheel-dir wheels ./clone
    for package in wheels/*.whl "git+file://$checkout"; do
        pip install "$package"
        nothing_missing
        main_job >/dev/null
        pip uninstall --yes waveproof
        echo "$("$python" --version): ${package%%[-:]*} works"
    done
done
