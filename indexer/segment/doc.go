// Package segment keeps a dataset's sealed rows: the Parquet files, and the
// manifest that lists them. docs/dataset-format.md specifies both.
//
// # Cuts and segments
//
// A Writer takes rows in block order and divides them into cuts, which are
// ranges of whole blocks. One table's rows of one cut make one file, a segment.
// Cuts, pages and file names follow from the rows alone, so segments/ has the
// same bytes however the rows arrived and however often the run was restarted.
//
// # The order of a commit
//
// A file is part of the dataset only if the manifest lists it, and the manifest
// is replaced by one rename. Segments are first written and synced in staging/,
// where no reader looks. A commit then takes these steps, and makes each durable
// before it starts the next:
//
//  1. It syncs the journal. Every answer that the rows were made from is then on
//     the tape, so no crash leaves a row that a replay cannot make again.
//  2. It writes its intent: the files that it will add, the files that it will
//     drop, and the hashes of the manifest before and after.
//  3. It moves the new files into segments/. They come before the manifest so
//     that no manifest ever lists a file that is not there.
//  4. It replaces the manifest. This is the moment at which the commit happens.
//  5. It deletes the files that the new manifest has dropped, and then the intent.
//
// A crash before step 4 leaves the old dataset and some new files that it does
// not list. A crash after it leaves the new dataset and some old files.
//
// # What may be deleted
//
// That the manifest does not list a file is no reason to delete it: the manifest
// may have been lost or restored from an old backup, and the file may be someone
// else's. The intent is the proof that a file is a leftover. If the manifest is
// the one from before the commit, the added files go. If it is the one from
// after, the dropped files go. If it is neither, every file stays.
//
// # Readers
//
// One process holds the Store and its lock. Any number of others may Open the
// dataset meanwhile. A reader can lose a file to step 5, and must then open the
// dataset again.
package segment
