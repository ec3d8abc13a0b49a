# Each target first sets up .venv. Only Python 3.11 or later is needed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-hooks lint compiled-wheel clean

demo: $(VENV)/installed-test
	@mkdir -p build
	$(BIN)/waveproof compile examples/saxpy.ll --mcpu gfx1100 --verify -o build/saxpy.hsaco
	$(BIN)/waveproof run build/saxpy.hsaco --kernel saxpy --global 8 --local 8 \
		f32=2 'f32[8]=iota' 'f32[8]=1' i32=8

test: $(VENV)/installed-test
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal $(PYTEST_FLAGS)

test-hooks: $(VENV)/installed-test $(VENV)/installed-test-hooks
	$(BIN)/pytest -q -n auto --maxprocesses 8 tests/hooks $(PYTEST_FLAGS)

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p waveproof
	$(BIN)/lint-imports

compiled-wheel: $(VENV)/installed-lint
	WAVEPROOF_MYPYC=1 $(BIN)/python -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir dist .

clean:
	rm -rf $(VENV) build dist *.egg-info

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/installed-%
$(VENV)/installed-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
