PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test test-slow faults arm tflite-runtime

demo: .venv/device
	$(BIN)/aisled demo

# Many tests wait for a daemon or a broker, so four processes keep two cores busy.
test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses=4 --dist=worksteal

# Training, conversion, the install script, and accuracy on real photos.
test-slow: .venv/test
	$(BIN)/pytest --numprocesses=2 --dist=worksteal -m 'slow and not long'

# The long fault tests: 200 kills, 500 reconnects and the soak.
faults: .venv/test
	$(BIN)/pytest -m long -s

arm: .venv/test
	tools/boards/arm.sh $(BIN)/python

tflite-runtime:
	tools/boards/tflite_runtime.sh

.venv/device: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/test: .venv/device
	$(BIN)/pip install --quiet -e '.[test]'
	touch $@
