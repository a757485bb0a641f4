# The two commands for a fresh machine are `make demo` and `make test`. Each installs what it lacks.
JOBS := $(shell nproc)
VENV := .venv/bin
C_FILES = $(shell find include src examples tests bench scripts -name '*.[ch]' -o -name '*.[ch]pp')
CUDA_FILES = $(shell find src examples tests -name '*.cu' -o -name '*.cuh')
export DENO_NO_UPDATE_CHECK := 1
SHIM := src/probes/torch/runtime/shim.cpp
PLUGIN := src/capture/deep/runtime/plugin.cpp

.PHONY: demo test lint format bench peers cpython-check conda-check clean developer-build installed
.PHONY: quick-lint slow-lint gpu-kit gpu-check fuzz kills programs soak ports wheel syntax-check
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

test: developer-build installed .venv/torch-ready
	scripts/install-pythons
	scripts/install-cuda
	scripts/install-jax
	cmake -S . -B build/sanitize -DPEAKLINE_DEVELOPER=ON -DPEAKLINE_SANITIZE=ON -DCMAKE_BUILD_TYPE=Debug \
	    --log-level=WARNING
	cmake --build build/sanitize -j $(JOBS) >/dev/null
	cd build/developer && ctest --output-on-failure
	cd build/sanitize && ctest --output-on-failure
	$(VENV)/pytest -q -n $(JOBS) -m 'not alone'
	$(VENV)/pytest -q -m alone

lint: quick-lint slow-lint

quick-lint: developer-build .venv/torch-ready
	@scripts/install-packages lint
	@clang-format --dry-run --Werror $(C_FILES) $(CUDA_FILES)
	python3 scripts/check_layers.py
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy
	$(VENV)/deno fmt -q --check
	$(VENV)/deno lint -q
	$(VENV)/deno check -q src/report/page/assets/main.js

slow-lint: developer-build .venv/torch-ready
	@scripts/install-packages lint
	@printf '%s\n' $(filter-out %.h %.hpp $(SHIM) $(PLUGIN),$(C_FILES)) | xargs -P $(JOBS) -n 1 clang-tidy -p build/developer --quiet \
	    --extra-arg=-isystem$$($(VENV)/python -c "import sysconfig; print(sysconfig.get_path('include'))") \
	    --extra-arg=-isystem$$(dirname $$(find $(CURDIR)/.venv -name nvml.h))
	@headers=$$(echo .venv/lib/python*/site-packages/torch/include); \
	    $(CXX) -std=c++20 -DNDEBUG -fsyntax-only -Wall -Wextra -Wshadow -Werror -Isrc \
	    -isystem $$headers -isystem $$headers/torch/csrc/api/include $(SHIM)
	@$(CXX) -std=c++17 -DCL_TARGET_OPENCL_VERSION=300 -DDRIVER='""' -fsyntax-only -Wall -Wextra -Wshadow -Werror -Isrc $(PLUGIN)

format: .venv/ready
	@clang-format -i $(C_FILES) $(CUDA_FILES)
	$(VENV)/ruff check --fix-only
	$(VENV)/ruff format
	$(VENV)/deno fmt -q

# ONLY names some of the benchmarks in bench/run.py.
bench: installed .venv/torch-ready
	scripts/install-pythons
	scripts/install-jax
	scripts/install-peers
	$(VENV)/python bench/run.py $(ONLY)

peers: installed
	scripts/install-peers
	$(VENV)/python bench/peers.py build/peers/bin/python

soak: installed .venv/torch-ready
	$(VENV)/python bench/soak.py

kills: installed
	PEAKLINE_KILLS=1000 $(VENV)/pytest -q -n $(JOBS) --timeout 0 tests/capture/test_faults.py -k killed

# The plans of 1,050 generated programs, a third each in C, PyOpenCL and PyTorch, on other inputs.
programs: installed .venv/torch-ready
	PEAKLINE_FIRST_SEED=2000 PEAKLINE_PROGRAMS=350 $(VENV)/pytest -q -rP -n $(JOBS) --timeout 0 \
	    tests/analysis/test_other_inputs.py tests/torch/test_random_scripts.py

# What a fuzzer finds is left in build/fuzz/found. Once it is mended, it belongs in tests/fuzz/inputs.
FUZZ_SECONDS ?= 600
fuzz: developer-build
	@scripts/install-packages fuzz
	CC=clang cmake -S . -B build/fuzz -DPEAKLINE_DEVELOPER=ON -DPEAKLINE_SANITIZE=ON -DPEAKLINE_FUZZ=ON \
	    --log-level=WARNING
	cmake --build build/fuzz -j $(JOBS) --target $(addprefix fuzz_,$(shell ls tests/fuzz/inputs)) >/dev/null
	ls tests/fuzz/inputs | xargs -P $(JOBS) -I % sh -c 'mkdir -p build/fuzz/found build/fuzz/corpus/% && \
	    build/fuzz/bin/fuzz_% -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 -print_final_stats=1 \
	    -artifact_prefix=build/fuzz/found/%- build/fuzz/corpus/% tests/fuzz/inputs/%'

# A build with clang, and every source file compiled for aarch64.
ports: developer-build
	@scripts/install-packages ports
	CC=clang cmake -S . -B build/clang -DPEAKLINE_DEVELOPER=ON --log-level=WARNING
	cmake --build build/clang -j $(JOBS) >/dev/null
	cd build/clang && ctest --output-on-failure
	CC=aarch64-linux-gnu-gcc CFLAGS='-idirafter /usr/include' cmake -S . -B build/aarch64 -DPEAKLINE_DEVELOPER=ON \
	    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DZLIB_LIBRARY=z -DCMOCKA=cmocka --log-level=WARNING
	cmake --build build/aarch64 -j $(JOBS) --target core preload preload_unversioned >/dev/null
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
syntax-check: developer-build
	scripts/install-pythons
	PEAKLINE_EVERY_PYTHON=1 $(VENV)/pytest -q -rP -n $(JOBS) tests/source/test_against_ast.py

# The PyTorch tests again, on conda-forge's build. It needs micromamba.
conda-check: installed
	test -e build/conda-torch || micromamba create -q -y -p build/conda-torch -c conda-forge \
	    python=3.12 pytorch-cpu numpy
	PEAKLINE_TORCH_PYTHON=$(CURDIR)/build/conda-torch/bin/python \
	    $(VENV)/pytest -q -n $(JOBS) tests/torch -k 'not fine_tuning and not test_cuda'

# The kit is made where there is a network, and the check runs where there is an NVIDIA GPU.
RESULTS ?= build/gpu-check
gpu-kit: installed
	scripts/make-gpu-kit build/gpu-kit

gpu-check:
	rm -rf $(RESULTS)/work
	PYTHONPATH=tests$${PYTHONPATH:+:$$PYTHONPATH} $(PYTHON) tests/gpu/check.py build/gpu-kit $(RESULTS)

clean:
	rm -rf build .venv

developer-build: .venv/ready
	@scripts/install-packages test
	cmake -S . -B build/developer -DPEAKLINE_DEVELOPER=ON --log-level=WARNING
	cmake --build build/developer -j $(JOBS) >/dev/null

# Tests and benchmarks use the command as a user gets it: from the wheel.
installed: .venv/ready
	rm -rf build/wheel
	$(VENV)/python -m build --wheel --no-isolation -C build-dir=build/for-wheel -o build/wheel >/dev/null
	$(VENV)/pip install -q --force-reinstall build/wheel/*.whl

.venv/ready: requirements-dev.txt
	@scripts/install-packages test
	python3 -m venv .venv
	$(VENV)/pip install -q -r requirements-dev.txt
	touch $@

.venv/torch-ready: requirements-torch.txt .venv/ready
	$(VENV)/pip install -q -r requirements-torch.txt
	touch $@
