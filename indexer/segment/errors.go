package segment

import "errors"

var (
	// ErrNoDataset means that nothing has been sealed in a folder.
	ErrNoDataset = errors.New("no dataset")
	// ErrDamaged means that a dataset's files are not what its manifest says, or that the manifest is lost.
	ErrDamaged = errors.New("damaged dataset")
	// ErrMismatch means that a dataset cannot be used as asked.
	ErrMismatch = errors.New("dataset mismatch")
	// ErrLocked means that another process is writing the dataset.
	ErrLocked = errors.New("is in use by another mynah")
)

// NoDatasetError is ErrNoDataset for a local folder.
type NoDatasetError struct{ Dir string }

func (e *NoDatasetError) Error() string { return ErrNoDataset.Error() + " in " + e.Dir }

func (e *NoDatasetError) Unwrap() error { return ErrNoDataset }

// manifestRemedy tells a user whose manifest is lost or damaged how to get the rows back.
const manifestRemedy = "No file has been deleted, and any Parquet reader can still read them. " +
	"To get the dataset back, restore the manifest from a backup, " +
	"or backfill the same range into a new data folder, from its tape if there is one"
