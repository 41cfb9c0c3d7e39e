package feed

import (
	"github.com/go-faster/jx"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// AppendRowJSON appends a row as an object, with its values spelled as SQL's JSON spells them.
func AppendRowJSON(dst []byte, table *rows.Table, row int) []byte {
	w := jx.Writer{Buf: dst}
	w.ObjStart()
	for i, field := range table.Fields {
		if i > 0 {
			w.Comma()
		}
		w.FieldStart(field.Name)

		column := &table.Columns[i]
		switch {
		case column.IsNull(row):
			w.Null()
		case field.Type.IsText():
			w.ByteStr(column.Text(row))
		default:
			w.RawStr(column.Format(field.Type, row))
		}
	}
	w.ObjEnd()
	return w.Buf
}
