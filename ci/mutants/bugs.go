package main

// A bug is an edit to one source file.
type bug struct {
	name string
	file string
	// right is a text that the file has exactly once, and wrong takes its place.
	right string
	wrong string
}

var bugs = []bug{
	{
		name:  "a file is not synced before it is renamed",
		file:  "indexer/disk/disk.go",
		right: "err = f.Sync()",
		wrong: "_ = f",
	},
	{
		name:  "rows are committed before their tape is synced",
		file:  "indexer/segment/commit.go",
		right: "journal.Sync(s.Next())",
		wrong: "error(nil)",
	},
	{
		name:  "a cut depends on the window",
		file:  "indexer/segment/cutter.go",
		right: "	next := batch.From\n",
		wrong: "	next := batch.From\n	c.rows = 0\n",
	},
	{
		name:  "a resumed cut forgets its rows",
		file:  "indexer/segment/writer.go",
		right: "uint64(tail.Len()), uint64(tail.Size())",
		wrong: "0, 0",
	},
	{
		name:  "the search for children resumes one block late",
		file:  "indexer/backfill.go",
		right: "children.Save(b.discovered)",
		wrong: "children.Save(b.discovered + 1)",
	},
	{
		name:  "a reorg retracts nothing from entities",
		file:  "indexer/internal/dataset/head.go",
		right: "const takeBack = -1",
		wrong: "const takeBack = 0",
	},
	{
		name:  "a reorg keeps the children of orphans",
		file:  "indexer/internal/follow/children.go",
		right: "Children.Forget(from)",
		wrong: "Children.Forget(from + 1<<40)",
	},
	{
		name:  "a new block's parent is not checked",
		file:  "indexer/internal/follow/advance.go",
		right: "parent != nil && headers[0].Parent != parent.Hash",
		wrong: "parent != nil && false",
	},
	{
		name:  "a document is not checked against its CID",
		file:  "indexer/ipfs/encode.go",
		right: "func matches(root cid.Cid, content []byte) bool {\n",
		wrong: "func matches(root cid.Cid, content []byte) bool {\n	if len(content) > 0 {\nreturn true\n}\n",
	},
	{
		name:  "a lagging node is believed",
		file:  "indexer/rpc/logsanswer.go",
		right: "head.failure == nil && head.value.head < needed {",
		wrong: "needed == 0 {",
	},
	{
		name:  "an empty list of logs is believed at once",
		file:  "indexer/rpc/trust.go",
		right: "return q.checkEmpty(a)",
		wrong: "return nil",
	},
	{
		name:  "a pruned node is believed",
		file:  "indexer/rpc/check_history.go",
		right: "	if !t.history.isDue(a, silent) && !endsInSilence && !isOwed {",
		wrong: "	if !t.history.isDue(a, silent) || !endsInSilence || true {",
	},
	{
		name:  "a list is never taken to be cut",
		file:  "indexer/rpc/trust.go",
		right: "return q.checkList(a, mayBeCut)",
		wrong: "_ = mayBeCut\nreturn nil",
	},
	{
		name:  "removed logs are kept",
		file:  "indexer/rpc/parselogs.go",
		right: "removed = s.bool()",
		wrong: "s.bool()",
	},
	{
		name:  "a disbelieved answer stays a fact on the tape",
		file:  "indexer/rpc/exchange.go",
		right: "x.failure != nil && (x.sawResult || x.failure.Class == LowGas)",
		wrong: "false",
	},
}
