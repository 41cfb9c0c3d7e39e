COMMIT := $(shell git describe --always --dirty --abbrev=12 2>/dev/null)
LDFLAGS := -X github.com/mynah-indexer/mynah/harness/build.commit=$(COMMIT)

.PHONY: build demo test lint bench

build:
	go build -ldflags '$(LDFLAGS)' -o bin/mynah ./harness/cmd/mynah

demo: build
	bin/mynah demo

test:
	go test ./...

lint:
	go vet ./...
	go tool -modfile=ci/tools/go.mod golangci-lint run ./...

bench:
	go test ./harness/bench -run '^$$' -bench . -benchtime 7x -timeout 2h
