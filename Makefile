# `make demo` and `make test` set up all that they need, in .venv.

# PyRadiomics 3.0.1, the reference for the features, builds on Python 3.11 and on nothing newer.
PYTHON ?= $(shell python3.11 -c '' 2>/dev/null && echo python3.11 || echo python3)
WINDOWS := $(filter Windows_NT,$(OS))
BIN := .venv/$(if $(WINDOWS),Scripts,bin)
SEP := $(if $(WINDOWS),;,:)
PIP := $(BIN)/python -m pip install --quiet
DEBIAN_PACKAGES := libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libopengl0 libxkbcommon0 \
	libdbus-1-3 libfontconfig1 fonts-dejavu-core cmake dicom3tools
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

.PHONY: demo test lint pytest slicer-releases desktop-test benchmark ready-model risk-model \
	system-packages desktop-packages

demo: .venv/core
	$(BIN)/nodulekit demo --out demo

test: lint pytest slicer-releases

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH="NoduleRadiomics$(SEP)NoduleHarmonize$(SEP)NoduleTrain" $(BIN)/lint-imports

pytest: .venv/test system-packages
	$(ONE_THREAD) $(BIN)/python -m pytest -n auto --dist loadfile

slicer-releases: .venv/test system-packages
	$(ONE_THREAD) $(BIN)/python -m Testing.slicer_releases

desktop-test: .venv/desktop desktop-packages
	$(if $(SLICER),,$(error Name Slicer's program: make desktop-test SLICER=/path/to/Slicer))
	SLICER="$(SLICER)" $(BIN)/python -m pytest -v Testing/desktop/test_in_slicer.py $(OPTIONS)

benchmark: .venv/test system-packages
	$(ONE_THREAD) $(BIN)/python -m Tools.benchmarks

ready-model: .venv/core
	$(BIN)/python -m Tools.ready_model build/ready-model

risk-model: .venv/core
	$(BIN)/python -m Tools.risk_model build/risk_model.json

.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) --upgrade pip setuptools wheel
	$(PIP) --editable .
	touch $@

.venv/test: .venv/core
	$(PIP) torch==2.13.0
	$(PIP) --editable ".[test]"
	if $(BIN)/python -c 'import sys; sys.exit(sys.version_info >= (3, 12))'; then \
		$(PIP) --no-build-isolation pyradiomics==3.0.1; fi
	touch $@

.venv/desktop: .venv/core
	$(PIP) --editable ".[desktop-test]"
	touch $@

# A screen of its own for desktop Slicer, with a window manager.
desktop-packages: DEBIAN_PACKAGES := xvfb openbox cmake

# Qt and VTK draw offscreen through these. Other systems bring their own. dicom3tools has
# dciodvfy, which validates the DICOM files that we write.
system-packages desktop-packages:
	@if command -v apt-get >/dev/null && ! dpkg -s $(DEBIAN_PACKAGES) >/dev/null 2>&1; then \
		as_root=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		echo "Installing $(DEBIAN_PACKAGES)"; \
		$$as_root apt-get update -qq && $$as_root apt-get install -y -qq $(DEBIAN_PACKAGES); fi
