# The two commands for a fresh machine are `make demo` and `make test`. Each installs what it lacks.
JOBS := $(shell nproc)
VENV := .venv/bin
C_FILES = $(shell find include src examples tests bench scripts -name '*.[ch]' -o -name '*.[ch]pp')
CUDA_FILES = $(shell find src examples tests -name '*.cu' -o -name '*.cuh')
export DENO_NO_UPDATE_CHECK := 1
SHIM := src/probes/torch/runtime/shim.cpp
PLUGIN := src/capture/deep/runtime/plugin.cpp
PYTEST := $(VENV)/pytest -q

# Whatever is downloaded or compiled is kept here, keyed by its inputs, for all checkouts to share.
export PEAKLINE_DEV_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/peakline-dev
export MYPY_CACHE_DIR := $(PEAKLINE_DEV_CACHE)/mypy
export RUFF_CACHE_DIR := $(PEAKLINE_DEV_CACHE)/ruff
export CCACHE_DIR := $(PEAKLINE_DEV_CACHE)/ccache
# With these, the checkout's own place is no part of an object's key.
ANYWHERE := CCACHE_BASEDIR=$(CURDIR) CCACHE_NOHASHDIR=1
CONFIGURE := CMAKE_GENERATOR=Ninja cmake -S . --log-level=WARNING -DPEAKLINE_DEVELOPER=ON \
    -DCMAKE_C_COMPILER_LAUNCHER=ccache

# Takes a build folder and further options. Only a failed build shows its output.
build = $(ANYWHERE) cmake --build $(1) -j $(JOBS) $(2) >$(1)/log 2>&1 || { cat $(1)/log; false; }

.PHONY: demo test lint format bench peers cpython-check conda-check clean clean-cache installed
.PHONY: venv torch-venv configured sanitized prepared run-tests
.PHONY: quick-lint slow-lint fuzz kills programs soak ports wheel syntax-check
.PHONY: gpu-kit gpu-check gpu-rehearsal vendor-check
.NOTPARALLEL:

demo:
	@scripts/install-packages build
	@mkdir -p build/demo
	@$(CC) scripts/has-device.c -lOpenCL -o build/demo/has-device
	@scripts/install-packages demo
	@cmake -S . -B build/release --log-level=WARNING >/dev/null
	@cmake --build build/release -j $(JOBS) >/dev/null
	$(CC) -g -O2 examples/solver.c -lOpenCL -o build/demo/solver
	build/release/bin/peakline run build/demo/solver
	@printf '\nexamples/solver_mended.c follows that plan. The command is in build/release/bin.\n'
	@printf 'With PyTorch installed, try: build/release/bin/peakline run examples/train.py\n'

test: prepared run-tests

# The tree is compiled twice: optimised for the wheel, and with sanitizers and assertions.
prepared: torch-venv sanitized installed
	scripts/install-pythons
	scripts/install-cuda
	scripts/install-jax

# Many tests spend their time waiting, so there is one more worker than there are processors.
run-tests:
	cd build/sanitize && ctest -j $(JOBS) --output-on-failure
	$(PYTEST) -n $$(($(JOBS) + 1)) --maxschedchunk 1 -m 'not alone'
	$(PYTEST) -m alone $$(grep -rl --include='test_*.py' mark.alone tests)

lint: quick-lint slow-lint

quick-lint: torch-venv
	@scripts/install-packages lint
	@clang-format --dry-run --Werror $(C_FILES) $(CUDA_FILES)
	$(VENV)/python scripts/check_layers.py
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy
	$(VENV)/deno fmt -q --check
	$(VENV)/deno lint -q
	$(VENV)/deno check -q src/report/page/assets/main.js

CHECK_CXX := $(ANYWHERE) ccache $(CXX) -fsyntax-only -Wall -Wextra -Wshadow -Werror -Isrc
slow-lint: torch-venv configured
	@$(VENV)/python scripts/check_tidy.py build/sanitize $(PEAKLINE_DEV_CACHE)/clang-tidy \
	    $(filter-out %.h %.hpp $(SHIM) $(PLUGIN),$(C_FILES)) -- --extra-arg=-Wno-unknown-warning-option \
	    --extra-arg=-isystem$$($(VENV)/python -c "import sysconfig; print(sysconfig.get_path('include'))") \
	    --extra-arg=-isystem$$(dirname $(CURDIR)/.venv/lib/python3*/site-packages/nvidia/*/include/nvml.h)
	@headers=$$(realpath .venv/shared/lib/python3*/site-packages/torch/include); \
	    $(CHECK_CXX) -std=c++20 -DNDEBUG -isystem $$headers -isystem $$headers/torch/csrc/api/include $(SHIM)
	@$(CHECK_CXX) -std=c++17 -DCL_TARGET_OPENCL_VERSION=300 -DDRIVER='""' $(PLUGIN)

format: venv
	@scripts/install-packages lint
	@clang-format -i $(C_FILES) $(CUDA_FILES)
	$(VENV)/ruff check --fix-only
	$(VENV)/ruff format
	$(VENV)/deno fmt -q

# ONLY names some of the benchmarks in bench/run.py.
bench: installed torch-venv
	scripts/install-pythons
	scripts/install-jax
	scripts/install-peers
	$(VENV)/python bench/run.py $(ONLY)

peers: installed
	scripts/install-peers
	$(VENV)/python bench/peers.py build/peers/bin/python

soak: installed torch-venv
	$(VENV)/python bench/soak.py

kills: installed
	PEAKLINE_KILLS=1000 $(PYTEST) -n $(JOBS) --timeout 0 tests/capture/test_faults.py -k killed

# The plans of 1,050 generated programs, a third each in C, PyOpenCL and PyTorch, on other inputs.
programs: installed torch-venv
	PEAKLINE_FIRST_SEED=2000 PEAKLINE_PROGRAMS=350 $(PYTEST) -rP -n $(JOBS) --timeout 0 \
	    tests/analysis/test_other_inputs.py tests/torch/test_random_scripts.py

# What a fuzzer finds is left in build/fuzz/found. Once it is mended, it belongs in tests/fuzz/inputs.
FUZZ_SECONDS ?= 600
fuzz: venv
	@scripts/install-packages fuzz
	CC=clang $(CONFIGURE) -B build/fuzz -DPEAKLINE_SANITIZE=ON -DPEAKLINE_FUZZ=ON
	@$(call build,build/fuzz,--target $(addprefix fuzz_,$(shell ls tests/fuzz/inputs)))
	ls tests/fuzz/inputs | xargs -P $(JOBS) -I % sh -c 'mkdir -p build/fuzz/found build/fuzz/corpus/% && \
	    build/fuzz/bin/fuzz_% -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 -print_final_stats=1 \
	    -artifact_prefix=build/fuzz/found/%- build/fuzz/corpus/% tests/fuzz/inputs/%'

# A build with clang, and every source file compiled for aarch64.
ports: venv
	@scripts/install-packages ports
	CC=clang $(CONFIGURE) -B build/clang
	@$(call build,build/clang)
	cd build/clang && ctest --output-on-failure
	CC=aarch64-linux-gnu-gcc CFLAGS='-idirafter /usr/include' $(CONFIGURE) -B build/aarch64 \
	    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DZLIB_LIBRARY=z -DCMOCKA=cmocka
	@$(call build,build/aarch64,--target core preload preload_unversioned)
	aarch64-linux-gnu-gcc -idirafter /usr/include -Isrc -D_GNU_SOURCE -DPL_VERSION='""' -DPL_HAVE_OPENCL=1 -DPL_HAVE_CUDA=1 \
	    -Wall -Wextra -Werror -fsyntax-only src/cli/*.c

# The wheel to hand out. Its name says which glibc it needs.
wheel: installed
	PATH=$(CURDIR)/$(VENV):$$PATH auditwheel repair -w build/dist build/wheel/*.whl

# PYTHON needs CPython's `test` package, which Debian calls libpython3-testsuite.
PYTHON ?= python3
cpython-check: installed
	$(VENV)/python tests/cpython_suites.py $(PYTHON)

# The syntax trees of the standard library against `ast`, in every Python. `make test` takes two.
syntax-check: sanitized
	scripts/install-pythons
	PEAKLINE_EVERY_PYTHON=1 $(PYTEST) -rP -n $(JOBS) tests/source/test_against_ast.py

# The PyTorch tests again, on conda-forge's build. It needs micromamba.
conda-check: installed
	test -e build/conda-torch || micromamba create -q -y -p build/conda-torch -c conda-forge \
	    python=3.12 pytorch-cpu numpy
	PEAKLINE_TORCH_PYTHON=$(CURDIR)/build/conda-torch/bin/python \
	    $(PYTEST) -n $(JOBS) tests/torch -k 'not fine_tuning and not test_cuda'

# The kit is made where there is a network, and the check runs where there is an NVIDIA GPU.
KIT ?= build/gpu-kit
RESULTS ?= build/gpu-check
gpu-kit: installed
	scripts/make-gpu-kit $(KIT)

gpu-check:
	PYTHONPATH=tests$${PYTHONPATH:+:$$PYTHONPATH} $(PYTHON) -m gpu.check $(KIT) $(RESULTS) \
	    $(if $(ONLY),--only $(ONLY)) $(OPTIONS)

# All of those checks on the stand-ins, which takes some minutes.
gpu-rehearsal: prepared
	$(PYTEST) -s --timeout 3200 tests/cuda/rehearse_gpu_check.py

# NVIDIA's driver library and Intel's OpenCL driver, which need no GPU.
vendor-check: installed
	scripts/install-cuda drivers
	$(PYTEST) tests/cuda/with_real_drivers.py

clean:
	rm -rf build .venv

clean-cache: clean
	rm -rf $(PEAKLINE_DEV_CACHE)

# Sanitizers mislead the warnings that rest on optimisation. The wheel's build has those as errors.
configured: venv
	$(CONFIGURE) -B build/sanitize -DPEAKLINE_SANITIZE=ON -DCMAKE_BUILD_TYPE=Debug \
	    -DCMAKE_C_FLAGS_DEBUG='-g1 -O1 -Wno-maybe-uninitialized -Wno-format-truncation -Wno-format-overflow'

sanitized: configured
	@$(call build,build/sanitize)

# Tests and benchmarks use the command as a user gets it: from the wheel. The tests of other ways to
# install build with the same options, so that they find its objects in the cache.
installed: venv
	rm -rf build/wheel
	$(ANYWHERE) $(VENV)/python -m build --wheel --no-isolation -o build/wheel -C build-dir=build/for-wheel \
	    -C cmake.define.CMAKE_C_COMPILER_LAUNCHER=ccache -C cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON \
	    >build/wheel.log 2>&1 || { cat build/wheel.log; false; }
	$(VENV)/pip install -q --force-reinstall build/wheel/*.whl

venv:
	@mkdir -p build
	@scripts/install-packages test
	@scripts/install-venv dev

torch-venv: venv
	@scripts/install-venv torch
