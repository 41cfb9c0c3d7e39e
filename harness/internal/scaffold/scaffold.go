// Package scaffold creates a first nest for one contract.
//
// It looks up what the user left out: the chain and the deployment block at an
// endpoint, and the ABI at Sourcify or Etherscan. The nest is loaded before it is
// written, so an invalid one never reaches the disk. No URL that may hold a key
// is written into it.
package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/mynah-indexer/mynah/harness/internal/lookup"
	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// Request is what the user knows of the contract.
type Request struct {
	Address string
	// Dir is the folder to write the nest into.
	Dir string

	// These four are looked up if they are empty. Chain is a name or an id.
	ABIFile    string
	Chain      string
	Alias      string
	StartBlock *uint64

	// The first of the Endpoints is asked for the chain and the deployment block.
	Endpoints []string
	Transport http.RoundTripper
	// SaveEndpoints has those that cannot hold a key written into the nest.
	SaveEndpoints bool
	Services      lookup.Services

	// Note is told what was assumed, and where things were found.
	Note func(format string, args ...any)
	// Withheld is told the origin of each endpoint that is not saved.
	Withheld func(origin string)
}

// Result is the nest that was written.
type Result struct {
	Nest       *nest.Nest
	Chain      nest.Chain
	StartBlock uint64
}

// InputError is a mistake in the request.
type InputError struct {
	Err error
}

func (e *InputError) Error() string { return e.Err.Error() }

// WrongChainError means that the endpoint serves another chain than the one that was named.
type WrongChainError struct {
	Served uint64
	Named  string
}

func (e *WrongChainError) Error() string {
	return fmt.Sprintf("%v: the endpoint serves chain %d, not %s", rpc.ErrWrongChain, e.Served, e.Named)
}

func (e *WrongChainError) Unwrap() error { return rpc.ErrWrongChain }

// NoABIError means that no service gave the contract's ABI.
type NoABIError struct {
	Err error
}

func (e *NoABIError) Error() string { return "no ABI was found for " + e.Err.Error() }

func (e *NoABIError) Unwrap() error { return e.Err }

// Create fills in what the request leaves out, and writes the nest.
func Create(ctx context.Context, request Request) (Result, error) {
	address, err := nest.ParseAddress(request.Address)
	if err != nil {
		return Result{}, &InputError{Err: err}
	}

	b := &builder{request: request, draft: nest.Scaffold{Address: address, Alias: request.Alias}}
	if err := b.takeEndpoints(); err != nil {
		return Result{}, err
	}
	if err := b.findChain(ctx); err != nil {
		return Result{}, err
	}

	if request.ABIFile != "" {
		err = b.readABI()
	} else {
		err = b.lookUpABI(ctx)
	}
	if err != nil {
		return Result{}, err
	}

	b.findStart(ctx)
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	return b.write()
}

type builder struct {
	request Request
	draft   nest.Scaffold
	// node is nil if there is no endpoint to ask.
	node *rpc.Plain
}

func (b *builder) takeEndpoints() error {
	urls := b.request.Endpoints
	if len(urls) == 0 {
		return nil
	}

	origins, err := rpc.Origins(urls)
	if err != nil {
		return err
	}
	b.node = &rpc.Plain{URL: urls[0], Transport: b.request.Transport}
	if !b.request.SaveEndpoints {
		return nil
	}

	for i, origin := range origins {
		// Anything in a URL besides its scheme, host and port may be a key.
		if origin == strings.TrimSuffix(urls[i], "/") {
			b.draft.RPCURLs = append(b.draft.RPCURLs, origin)
		} else {
			b.request.Withheld(origin)
		}
	}
	return nil
}

func (b *builder) findChain(ctx context.Context) error {
	named := b.request.Chain
	chain, suggestion := nest.ParseChain(cmp.Or(named, "mainnet"))
	if suggestion != "" {
		return &InputError{Err: fmt.Errorf("unknown chain %q%s; any other can be given by its id", named, suggestion)}
	}
	b.draft.Chain = chain

	nothingToAsk := named != "" && b.request.StartBlock != nil
	if b.node == nil || nothingToAsk {
		return nil
	}

	served, err := lookup.ChainID(ctx, *b.node)
	switch {
	case err != nil:
		b.node = nil
		b.request.Note("the endpoint does not answer (%v), so the chain is taken to be %s", err, chain.Name)
	case named == "":
		b.draft.Chain = nest.ChainByID(served)
	case served != chain.ID:
		return &WrongChainError{Served: served, Named: chain.Name}
	}
	return nil
}

func (b *builder) readABI() error {
	file := b.request.ABIFile
	data, err := userfile.Read(file)
	if err != nil {
		return &InputError{Err: err}
	}

	b.draft.ABI, err = abi.Parse(data)
	if err != nil {
		return &userfile.Error{File: file, Err: err}
	}

	name, _, _ := strings.Cut(filepath.Base(file), ".")
	b.draft.Alias = cmp.Or(b.draft.Alias, aliasFor(name))
	return nil
}

func (b *builder) lookUpABI(ctx context.Context) error {
	contract, err := b.request.Services.Contract(ctx, b.draft.Chain.ID, b.draft.Address)
	if err != nil {
		return &NoABIError{Err: err}
	}
	b.draft.ABI = contract.ABI
	b.draft.Alias = cmp.Or(b.draft.Alias, aliasFor(contract.Name))

	if len(contract.Implementations) > 0 {
		b.request.Note("it is a proxy, so the ABI is that of %v today; earlier implementations may have had other events", contract.Implementations)
	}
	b.request.Note("the ABI of %s is from %s", contract.Name, contract.Service)
	return nil
}

var notInAlias = regexp.MustCompile(`[^a-z0-9]+`)

// aliasFor turns the name of a file or a contract into a prefix for tables' names.
func aliasFor(name string) string {
	alias := notInAlias.ReplaceAllString(strings.ToLower(name), "_")
	alias = strings.Trim(alias, "_")

	saysNothing := slices.Contains([]string{"", "abi", "artifact", "metadata"}, alias)
	if saysNothing || unicode.IsDigit(rune(alias[0])) {
		return "contract"
	}
	return alias
}

// findStart falls back to block 0, which is slow but never wrong.
func (b *builder) findStart(ctx context.Context) {
	if b.request.StartBlock != nil {
		b.draft.StartBlock = *b.request.StartBlock
		return
	}
	if b.node == nil {
		return
	}

	block, err := lookup.Deployment(ctx, *b.node, b.draft.Address)
	if err != nil {
		b.request.Note("the deployment block was not found (%v); start_block is 0 until you set it", err)
		return
	}
	b.draft.StartBlock = block
}

func (b *builder) write() (Result, error) {
	files, err := b.draft.Files()
	if err != nil {
		return Result{}, &InputError{Err: err}
	}

	n, err := nest.Load(files)
	if err != nil {
		return Result{}, err
	}
	if err := files.WriteTo(b.request.Dir); err != nil {
		return Result{}, err
	}
	return Result{Nest: n, Chain: b.draft.Chain, StartBlock: b.draft.StartBlock}, nil
}
