package verify

import (
	"context"
	"path/filepath"

	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/reports"
)

// Parity runs built-in parity, if there is a tape, and the references of the nest's parity.toml.
func Parity(ctx context.Context, s Subject) (*reports.Report, error) {
	references, err := parity.LoadReferences(s.Nest.Files())
	if err != nil {
		return nil, err
	}
	r, err := s.open(ctx, "parity")
	if err != nil {
		return nil, err
	}

	switch {
	case s.Tape != nil:
		if err := s.builtinParity(ctx, r); err != nil {
			return nil, err
		}
	case len(references) == 0:
		r.Add(unclear("parity", "nothing was compared: there is no tape of the dataset, and the nest has no parity.toml"))
	}
	if len(references) == 0 {
		return r, nil
	}

	runner, err := s.runner()
	if err != nil {
		return nil, err
	}
	// A tape answers whatever the URL, so the variables in it need not be set.
	for i := range references {
		if references[i].GraphQL != "" && s.Subgraphs == nil {
			references[i].GraphQL = "http://tape"
		}
	}
	return r, s.compare(ctx, r, runner, references)
}

// runner returns one that tells commands where the dataset and the tape are.
func (s Subject) runner() (parity.Runner, error) {
	data, err := filepath.Abs(s.Data)
	if err != nil {
		return parity.Runner{}, err
	}
	runner := parity.Runner{Files: s.Nest.Files(), Transport: s.Subgraphs, LearnURL: s.Learn, Env: []string{"MYNAH_DATA=" + data}}
	if s.Tape == nil {
		return runner, nil
	}

	tape, err := filepath.Abs(s.Tape.Name())
	if err != nil {
		return parity.Runner{}, err
	}
	runner.Env = append(runner.Env, "MYNAH_TAPE="+tape)
	if s.Subgraphs == nil {
		runner.Transport = s.Tape.Replayer()
	}
	return runner, nil
}

func (s Subject) builtinParity(ctx context.Context, r *reports.Report) error {
	snap, err := s.Source().Take(ctx)
	if err != nil {
		return err
	}
	defer snap.Release()

	checks, last, err := parity.BuiltinSnapshot(ctx, s.Tape, s.Nest, snap)
	if err != nil {
		return err
	}
	r.Note("tape", "%s (%s)", s.Tape.Name(), s.Tape.Hash())
	if last+1 < snap.Next {
		r.Note("not compared", "blocks %d to %d, which the tape does not have as final", max(last+1, snap.From), snap.Next-1)
	}
	r.Add(checks...)
	return nil
}

// Against compares queries over the dataset with the given references.
func Against(ctx context.Context, s Subject, runner parity.Runner, references []parity.Reference) (*reports.Report, error) {
	r, err := s.open(ctx, "parity")
	if err != nil {
		return nil, err
	}
	return r, s.compare(ctx, r, runner, references)
}

// compare adds a check to the report for each reference.
func (s Subject) compare(ctx context.Context, r *reports.Report, runner parity.Runner, references []parity.Reference) error {
	return s.WithEngine(func(engine *query.Engine) error {
		runner.Engine = engine
		for _, ref := range references {
			check, err := runner.Compare(ctx, ref)
			if err != nil {
				return err
			}
			r.Add(check)
		}
		return nil
	})
}
