# .venv uses the Python of .python-version. `make PYTHON=python3.12` creates it on another interpreter.
BIN := .venv/bin
READY := .venv/.installed

# PyTorch's idle threads otherwise spin, which is very slow on a machine that is busy with other work.
export GOMP_SPINCOUNT ?= 10000
# Huge pages avoid page faults on PyTorch's large tensors.
export THP_MEM_ALLOC_ENABLE ?= 1

.PHONY: demo test test-gpu test-installs lint benchmark bundles

demo: $(READY)
	$(BIN)/retina-vessels demo

# The tests' tensors are small, so one thread in each of several processes is faster than several threads in one.
test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile --durations 15

test-gpu: $(READY)
	$(BIN)/python -m benchmarks.gpu_report
	$(BIN)/python -m benchmarks --only '^(?!Command)'

test-installs: $(READY)
	$(BIN)/pytest -m installs

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(READY)
	$(BIN)/python -m benchmarks

bundles: $(READY)
	$(BIN)/python -m retina_vessels.bundling.generate bundles

$(READY): requirements.txt pyproject.toml .python-version
	sh tools/create_venv.sh
	$(BIN)/pip install --quiet --requirement requirements.txt --editable .
	touch $@
