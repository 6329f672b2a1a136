# A thin front for CMake. `make` builds build/ebm. OPTIONS go to CMake, as in OPTIONS=-DEBM_WERROR=OFF.
BUILD ?= build
PREFIX ?= /usr/local
PYTHON ?= python3
JOBS ?= $(shell nproc)
OPTIONS ?=
MAKEFLAGS += --no-print-directory

# $(call build,FOLDER,TARGET,OPTIONS)
build = cmake -S . -B $(1) --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DEBM_CUDA=OFF $(3) $(OPTIONS) && \
	cmake --build $(1) --target $(2) --parallel $(JOBS)
# $(call run_tests,FOLDER,PYTEST_ARGUMENTS)
run_tests = ctest --test-dir $(1) --parallel $(JOBS) --output-on-failure --no-tests=error && \
	EBM=$(abspath $(1))/ebm $(PYTHON) -m pytest --numprocesses $(JOBS) --maxprocesses 4 --dist loadfile $(2)
CHECKED = -DCMAKE_BUILD_TYPE=Debug "-DCMAKE_C_FLAGS_DEBUG=-g1 -O1"
C_FILES = $(shell find $(wildcard include src cli examples tests fuzz tools bench) -name '*.[ch]' -o -name '*.cu*' -o -name '*.cpp')

.PHONY: all starter wheel deb cuda gpu-pack install test sanitize lint fuzz fit bench bench-commands bench-model bench-search \
	bench-jobs bench-pairs bench-accuracy bench-encoders test-libraries fit-identify clean

all:
	+@$(call build,$(BUILD),ebm)

# The index of common code that `ebm name` searches. It downloads packages: see docs/starter.md.
starter: all
	$(PYTHON) tools/starter --ebm $(BUILD)/ebm --jobs $(JOBS) -o $(BUILD)/starter.db

# Self-contained packages, in $(BUILD)/dist. STARTER=FILE is a starter that is built already.
wheel deb: $(if $(STARTER),all,starter)
	$(PYTHON) tools/package $@ --build $(BUILD) $(if $(STARTER),--starter "$(STARTER)")

cuda:
	+@$(call build,$(BUILD),cuda cuda-pack,-DEBM_CUDA=ON)

# CORPUS=FILE is what `ebm corpus` wrote. MODEL=NAME adds the paper's experiment on that checkpoint.
gpu-pack: cuda $(if $(MODEL),test-libraries)
	$(PYTHON) tools/gpu/pack.py "$(CORPUS)" --programs $(BUILD)/cuda/pack -o $(BUILD)/gpu-pack $(if $(MODEL),--model "$(MODEL)")

test-libraries:
	$(PYTHON) tools/corpus --test-libraries --jobs $(JOBS)

install: all
	cmake --install $(BUILD) --prefix "$(abspath $(PREFIX))"

test:
	+@$(call build,$(BUILD),all)
	$(call run_tests,$(BUILD))

sanitize:
	+@$(call build,$(BUILD)/sanitize,all,$(CHECKED) -DEBM_SANITIZE=ON)
	$(call run_tests,$(BUILD)/sanitize,tests/cli -m "not unsanitized")

lint: all
	@clang-format --dry-run -Werror $(C_FILES)
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	run-clang-tidy -quiet -j $(JOBS) -p $(BUILD) >$(BUILD)/clang-tidy.log 2>&1 || \
	    { grep -v '^clang-tidy\|warnings generated' $(BUILD)/clang-tidy.log; false; }

fuzz:
	+@$(call build,$(BUILD)/fuzz,fuzzers,$(CHECKED) -DCMAKE_C_COMPILER=clang -DEBM_FUZZ=ON)

fit:
	+@$(call build,$(BUILD),ebm-fit)

# It needs bench/requirements.txt, and prints how the fit does on libraries that it has not seen.
fit-identify: all
	$(PYTHON) bench/identify --ebm $(BUILD)/ebm --fit
	+@$(call build,$(BUILD),ebm)

# FILES="REFERENCE TARGET" has bench-commands measure those in place of the demonstration's. The last two
# need bench/requirements.txt.
bench: bench-jobs bench-commands bench-model bench-search

bench-jobs: starter
	$(PYTHON) bench/jobs.py --ebm $(BUILD)/ebm

bench-commands: all
	$(PYTHON) bench/compare.py --ebm $(BUILD)/ebm $(FILES)

bench-model: all
	$(PYTHON) bench/model --build $(BUILD) small llm

bench-search: all
	+@$(call build,$(BUILD),ebm-bench-vectors)
	PYTHONPATH=tools $(PYTHON) bench/vectors.py --ebm $(BUILD)/ebm --driver $(BUILD)/ebm-bench-vectors

bench-pairs: all
	PYTHONPATH=tools $(PYTHON) bench/pairs.py --ebm $(BUILD)/ebm

# It needs NumPy, and names the cross compilers that are missing.
bench-accuracy: all
	PYTHONPATH=tools:bench $(PYTHON) -m accuracy --ebm $(BUILD)/ebm --jobs $(JOBS)

# MODELS="NAME..." are Hugging Face encoders.
bench-encoders: all test-libraries
	$(PYTHON) bench/encoders.py --ebm $(BUILD)/ebm $(MODELS)

# Benchmarks must not share the processors.
.NOTPARALLEL:

clean:
	rm -rf $(BUILD)
