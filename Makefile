COMMIT := $(shell git describe --always --long --dirty --abbrev=12 2>/dev/null)
LDFLAGS := -X github.com/mynah-indexer/mynah/harness/internal/build.commit=$(COMMIT)

.PHONY: build demo test test-race test-fleet programs clients lint gates bench bench-fleet bench-mirror calibrate peers peers-install trial-repeats soak mutants fuzz dist licences

build:
	go build -ldflags '$(LDFLAGS)' -o bin/mynah ./harness/cmd/mynah

demo: build
	bin/mynah demo
	@echo 'Now a trial of a script that ignores reorgs. It is meant to fail.'
	SKIP_REORG_CHECK=1 bin/mynah trial --dir examples/trial-script --only reorgs/shallow; test $$? = 1

test:
	go test -timeout 30m ./...
	$(MAKE) test-race

test-race:
	go test -race -timeout 30m ./harness/internal/soak -run TestAQuickSet

# The outside programs that tests run against.
programs:
	micromamba create --yes --quiet --prefix '$(CURDIR)/.tools' --channel conda-forge --file ci/programs.txt

# anvil, viem and ethers, which tests run, with the tools that check their script.
clients:
	mkdir -p .clients && cp harness/internal/node/testdata/clients/* .clients
	cd .clients && npm install --no-audit --no-fund --no-package-lock --ignore-scripts

test-fleet bench-fleet: export PATH := $(PATH):$(CURDIR)/.tools/bin
test-fleet bench-fleet: export MYNAH_FLEET := 1
test-fleet bench-fleet: export MYNAH_REQUIRE_PROGRAMS := 1
test-fleet: programs
	go test -count 1 -timeout 30m ./harness/internal/fleet ./harness/internal/store

lint: clients peers-install
	.tools/bin/ruff check --no-cache --select E,F,B,I,UP,ANN --ignore ANN401 --line-length 120 examples/trial-script
	.tools/bin/mypy --strict --cache-dir /dev/null examples/trial-script
	cd .clients && npx biome check clients.js && npx tsc
	go vet ./...
	go tool -modfile=ci/tools/go.mod golangci-lint run ./...
	go run ./ci/licences | diff - docs/licences.md
	@# go-ethereum's libraries are under the LGPL, but some of their files name the GPL. The binary may link none of those.
	! go list -deps -f '{{range .GoFiles}}{{println (print $$.Dir "/" .)}}{{end}}' ./harness/cmd/mynah | grep /go-ethereum@ | xargs grep -l 'terms of the GNU General Public' | grep .

# The tapes are generated, so that none has to be stored. GATE_FLAGS='--base main' judges speed too.
GATE_FLAGS ?= --skip-timing
gates: build ci/transfers.tape ci/everything.tape
	bin/mynah gate --dir ci $(GATE_FLAGS)

ci/transfers.tape: | build
	bin/mynah sim tape $@ --blocks 2000 --events 200_000 --concurrency 1

ci/everything.tape: | build
	bin/mynah sim tape $@ --workload everything --blocks 1000 --events 5000 --pairs 600 --concurrency 1

BENCH ?= .
ROUNDS ?= 5
bench:
	go test ./harness/internal/bench -run '^$$' -bench '$(BENCH)' -benchtime $(ROUNDS)x -timeout 2h

bench-mirror: programs
	PATH="$$PATH:$(CURDIR)/.tools/bin" MYNAH_FULL_SIZE=1 go test ./harness/internal/mirror -run '^$$' -bench Load -benchtime $(ROUNDS)x -timeout 2h

bench-fleet: programs
	go test ./harness/internal/fleet -run '^$$' -bench '$(BENCH)' -benchtime $(ROUNDS)x -timeout 2h

calibrate: build ci/transfers.tape
	go run ./ci/calibrate

# Ponder, Envio and SQD's processor need a newer Node.js than many machines have. Building them checks their types.
peers peers-install: export PATH := $(CURDIR)/.node/bin:$(PATH):$(CURDIR)/.tools/bin
peers peers-install: export DO_NOT_TRACK := 1
peers peers-install: export PONDER_TELEMETRY_DISABLED := true
peers-install: programs
	micromamba create --yes --quiet --prefix '$(CURDIR)/.node' --channel conda-forge 'nodejs>=22.18,<23'
	cd examples/peers && npm install --ignore-scripts && npm run build && npm run lint

peers: peers-install
	MYNAH_PEERS=1 MYNAH_REQUIRE_PROGRAMS=1 go test -count 1 -timeout 1h -v ./harness/e2e -run 'ThePeers|ItsOwnTrial'

trial-repeats:
	MYNAH_FULL_SIZE=1 go test -count 20 -parallel 17 -timeout 2h ./harness/internal/trial -run 'TheRightIndexer|EachBug'

soak: build
	bin/mynah soak --seeds 5000
	MYNAH_SOAK=1 go test -count 1 -timeout 1h -v ./harness/internal/soak ./harness/e2e -run 'RealProvidersErrors|SpoilsATenth|UnderLoad'

mutants:
	go run ./ci/mutants

FUZZTIME ?= 3m
fuzz:
	set -e; for package in ./tapes ./indexer/rpc ./indexer/decode; do \
		for target in $$(go test $$package -list '^Fuzz' | grep '^Fuzz'); do go test $$package -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x; done; \
	done

licences:
	go run ./ci/licences >docs/licences.md

# With the same Go and C toolchains, one commit gives the same bytes in any folder and at any time.
NAME = mynah-$(COMMIT)-$(shell go env GOOS)-$(shell go env GOARCH)
dist:
	rm -rf dist && mkdir -p dist/$(NAME)
	go build -trimpath -buildvcs=false -ldflags '-s -buildid= $(LDFLAGS)' -o dist/$(NAME)/mynah ./harness/cmd/mynah
	git archive HEAD README.md CHANGELOG.md docs examples | tar -x -C dist/$(NAME)
	go run ./ci/licences dist/$(NAME)/licences >/dev/null
	cd dist && tar --sort=name --mtime=@$$(git log -1 --format=%ct) --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX -c $(NAME) | gzip -n >$(NAME).tar.gz
	cd dist && rm -r $(NAME) && sha256sum $(NAME).tar.gz >SHA256SUMS
