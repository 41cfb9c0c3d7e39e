COMMIT := $(shell git describe --always --dirty --abbrev=12 2>/dev/null)
LDFLAGS := -X github.com/mynah-indexer/mynah/harness/build.commit=$(COMMIT)

.PHONY: build demo test lint gates bench calibrate peers

build:
	go build -ldflags '$(LDFLAGS)' -o bin/mynah ./harness/cmd/mynah

demo: build
	bin/mynah demo

test:
	go test -timeout 30m ./...

lint:
	go vet ./...
	go tool -modfile=ci/tools/go.mod golangci-lint run ./...

# The tapes are generated, so that none has to be stored. GATE_FLAGS='--base main' judges speed too.
GATE_FLAGS ?= --skip-timing
gates: build ci/transfers.tape ci/everything.tape
	bin/mynah gate --dir ci $(GATE_FLAGS)

ci/transfers.tape: | build
	bin/mynah sim tape $@ --blocks 2000 --events 200_000 --concurrency 1

ci/everything.tape: | build
	bin/mynah sim tape $@ --workload everything --blocks 1000 --events 5000 --pairs 600 --concurrency 1

BENCH ?= .
bench:
	go test ./harness/bench -run '^$$' -bench '$(BENCH)' -benchtime 5x -timeout 2h

calibrate: build ci/transfers.tape
	go run ./ci/calibrate

peers: build
	bash ci/peers/run
