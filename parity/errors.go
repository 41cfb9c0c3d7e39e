package parity

import "errors"

var (
	// ErrInput means that a reference, or the way that it is described, cannot be used.
	ErrInput = errors.New("cannot compare")
	// ErrSource marks every failure to get a reference's rows, such as a missing file or a failed command.
	ErrSource = errors.New("the reference cannot be read")

	// errEnough stops a reader early.
	errEnough = errors.New("enough has been read")
)

// sourceError adds ErrSource to an error without changing its message.
type sourceError struct{ error }

func (e sourceError) Unwrap() []error { return []error{e.error, ErrSource} }

// unfinished marks a failure that is no mistake in the input, or that may pass.
type unfinished struct{ error }

func (u unfinished) Unwrap() error { return u.error }
