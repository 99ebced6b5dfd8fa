GOLANGCI_LINT_VERSION := 2.12.2
ACTIONLINT_VERSION := 1.7.12
LINTERS := bin/linters-$(GOLANGCI_LINT_VERSION)-$(ACTIONLINT_VERSION)/bin
APIDIFF_VERSION := v0.0.0-20260112195511-716be5621a96
APIDIFF := bin/apidiff-$(APIDIFF_VERSION)/apidiff
# Cached findings name their files by absolute path, so each place of the checkout needs its own cache.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache$(CURDIR)

SQLGLOT_VERSION := 28.10.1
# A Python that has sqlglot. By default one is made in bin/.
PYTHON ?= bin/sqlglot/bin/python

# The Snowflake driver would else unpack and load a native library at each start.
export GOFLAGS += -tags=minicore_disabled
export SNOWFLAKE_DISABLE_PLATFORM_DETECTION := true

# .ci/programs puts it there.
export CHRONOFORM_TEST_POSTGRES_18 := $(CURDIR)/bin/postgresql-18

# The packages whose tests use internal/harness. Only those know rapid's flags.
HARNESSED = $(sort $(dir $(shell grep -rl --include='*_test.go' 'harness\.Main' .)))
# The names of the conformance tests, joined by |. Those are the tests that call harness.OnEachWarehouse or its like.
CONFORMANCE = $(shell awk -F '[ ()]' '/^func / { name = $$2 } /harness\.OnEachWarehouse/ && name ~ /^Test/ { print name }' \
  $(addsuffix *_test.go,$(HARNESSED)) | paste -sd '|' -)

.PHONY: build dist check-dist test test-snowflake lint bench soak fuzz sqlglot

build:
	go build -trimpath -ldflags '-s -w -X github.com/chronoform/chronoform/cmd/internal/command.linkedVersion=$(VERSION)' -o bin/chronoform ./cmd/chronoform

dist: build
	@.ci/dist

check-dist: build
	@.ci/dist check

test:
	@.ci/programs
	go test -vet=off -ldflags='-s -w' -parallel 3 -timeout 20m $(TEST_FLAGS) ./...

# All that can run on a real account, if CHRONOFORM_TEST_SNOWFLAKE names one.
test-snowflake:
	CHRONOFORM_TEST_SOAK=1 go test $(HARNESSED) -count 1 -timeout 0 -p 1 -parallel 6 \
	  -run '^(Test(Lock|AppliesAtOnce|Snowflake).*|$(CONFORMANCE))$$/^snowflake$$'

lint: $(LINTERS)/actionlint $(APIDIFF)
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	go build ./...
	go vet ./...
	$(LINTERS)/golangci-lint run ./...
	.ci/apidiff $(APIDIFF)
	$(LINTERS)/actionlint .github/workflows/*.yml examples/ci/github/*.yml

# The ledger is so near its target that three rounds can fall on either side. A round of a watch's benchmark takes minutes.
bench:
	@.ci/programs
	go test ./executor -run '^$$' -bench . -skip '^Benchmark(Ledger|Watch.*)$$' -benchtime 3x -timeout 0
	go test ./executor -run '^$$' -bench '^BenchmarkWatch' -benchtime 1x -timeout 0
	go test ./executor -run '^$$' -bench '^BenchmarkLedger$$' -benchtime 11x -timeout 0

# The crash and property tests on each warehouse, with a fresh seed and many more cases. Then the sources on PostgreSQL 18.
SOAK_CASES ?= 200
soak:
	@.ci/programs
	CHRONOFORM_TEST_SOAK=1 go test $(HARNESSED) -count 1 -timeout 0 -rapid.seed 0 -rapid.checks $(SOAK_CASES) \
	  -run '^Test(Random|TPC|Crash|FullDisk|Death|PostgresKilled|SimulatedRandom|SimulatedDaylight)|^($(CONFORMANCE))$$/^(postgres|snowflake)$$'
	CHRONOFORM_TEST_POSTGRES=$(CHRONOFORM_TEST_POSTGRES_18) go test $(HARNESSED) -count 1 -timeout 0 -rapid.seed 0 \
	  -rapid.checks $(SOAK_CASES) -run 'Postgres|Snapshot' -skip '^($(CONFORMANCE))$$/^snowflake$$'

FUZZ_TIME ?= 1m
fuzz:
	@grep -ro --include='*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ target; do \
	  go test "$$(dirname "$$file")" -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZ_TIME) || exit 1; done

# Parses all that the tests send to the loopback Snowflake with an independent parser.
sqlglot: $(filter bin/%,$(PYTHON))
	dir=$$(mktemp -d) && trap 'rm -r "$$dir"' EXIT && \
	  CHRONOFORM_TEST_SNOWFLAKE_SQL=$$dir CHRONOFORM_TEST_SOAK=1 go test $(HARNESSED) -count 1 -timeout 0 \
	    -run '^(Test(Death|Paused|Lock|Round|Snowflake).*|$(CONFORMANCE))$$/^snowflake$$' -skip '^TestCrash' && \
	  $(PYTHON) .ci/parse_snowflake.py "$$dir"

bin/sqlglot/bin/python:
	if command -v micromamba >/dev/null; then micromamba create -qy -p $(CURDIR)/bin/sqlglot -c conda-forge sqlglot=$(SQLGLOT_VERSION); \
	else python3 -m venv bin/sqlglot && bin/sqlglot/bin/pip install -q sqlglot==$(SQLGLOT_VERSION); fi

$(APIDIFF):
	GOBIN=$(CURDIR)/$(dir $@) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

# Building the linters takes minutes, so conda-forge's builds come first.
$(LINTERS)/actionlint:
	command -v micromamba >/dev/null && \
	  micromamba create -qy -p $(CURDIR)/$(dir $(LINTERS)) -c conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION) actionlint=$(ACTIONLINT_VERSION) || { \
	  export GOFLAGS= GOBIN=$(CURDIR)/$(LINTERS) && \
	  go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION) && \
	  go install github.com/rhysd/actionlint/cmd/actionlint@v$(ACTIONLINT_VERSION); }
