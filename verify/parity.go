package verify

import (
	"context"
	"errors"
	"os"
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
	data, err := filepath.Abs(s.Data)
	runner := parity.Runner{Files: s.Nest.Files(), Transport: s.Subgraphs, Env: []string{"MYNAH_DATA=" + data}}
	if s.Tape != nil {
		tape, absErr := filepath.Abs(s.Tape.Name())
		if runner.Env, err = append(runner.Env, "MYNAH_TAPE="+tape), errors.Join(err, absErr); s.Subgraphs == nil {
			runner.Transport = s.Tape.Replayer()
		}
	}
	for i, ref := range references {
		if s.Subgraphs != nil && ref.GraphQL != "" {
			references[i].GraphQL = os.ExpandEnv(ref.GraphQL)
		} else if ref.GraphQL != "" {
			references[i].GraphQL = "http://tape"
		}
		if s.Learn != nil {
			s.Learn(references[i].GraphQL)
		}
	}
	r, openErr := s.open(ctx, "parity")
	if err = errors.Join(err, openErr); err != nil {
		return nil, err
	}
	if s.Tape != nil {
		if err := s.builtinParity(ctx, r); err != nil {
			return nil, err
		}
	} else if len(references) == 0 {
		r.Add(reports.Check{Name: "parity", Status: reports.Unclear, Summary: "nothing was compared: name the dataset's tape with --replay, or add a parity.toml"})
	}
	others, err := Against(ctx, s, runner, references)
	if err == nil {
		r.Include(others)
	}
	return r, err
}

func (s Subject) builtinParity(ctx context.Context, r *reports.Report) error {
	snap, err := s.Source().Take(ctx)
	if err != nil {
		return err
	}
	defer snap.Release()
	checks, last, err := parity.BuiltinSnapshot(ctx, s.Tape, s.Nest, snap)
	if r.Note("tape", "%s (%s)", s.Tape.Name(), s.Tape.Hash()); last+1 < snap.Next {
		r.Note("not compared", "blocks %d to %d, which the tape does not have as final", max(last+1, snap.From), snap.Next-1)
	}
	r.Add(checks...)
	return err
}

// Against compares queries over the dataset with the given references.
func Against(ctx context.Context, s Subject, runner parity.Runner, references []parity.Reference) (*reports.Report, error) {
	r, err := s.open(ctx, "parity")
	if err != nil {
		return nil, err
	}
	return r, s.WithEngine(func(engine *query.Engine) error {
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

// Checks runs the nest's SQL checks.
func Checks(ctx context.Context, s Subject, update bool) (*reports.Report, error) {
	r, err := s.open(ctx, "check")
	if err != nil {
		return nil, err
	}
	var checks []reports.Check
	err = s.WithEngine(func(engine *query.Engine) (err error) {
		checks, err = parity.Checks(ctx, engine, s.Nest.Files(), update)
		return err
	})
	if r.Add(checks...); len(checks) == 0 {
		r.Add(reports.Check{Name: "checks", Status: reports.Unclear, Summary: "nothing was checked: the nest has no checks/*.sql"})
	}
	return r, err
}
