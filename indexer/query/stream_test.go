package query_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/query"
)

// awkward has a value of each kind that an output could spoil.
const awkward = `SELECT '=1+1' AS "@a", '''-7' AS q, -5 AS n, '-7' AS w, '-7+1' AS f, ' +x' AS p, '' AS e, NULL AS z, 'a,"b"' AS c,
	-value AS b, [value] AS l, '-inf'::DOUBLE AS i, 0.1::DOUBLE AS d, flag AS t, block_timestamp::DATE AS day, unhex('00ff') AS x
FROM token__move WHERE block_number = 21`

func (p *project) stream(format query.Format, statement string) (string, error) {
	var out strings.Builder
	_, err := p.engine.Stream(p.t.Context(), &out, format, statement)
	return out.String(), err
}

func TestEachFormatKeepsTextAsTextAndNumbersWhole(t *testing.T) {
	t.Parallel()
	p := newProject(t, moves)
	result := Must(p.engine.Query(t.Context(), awkward))(t)

	const wantCSV = "'@a,q,n,w,f,p,e,z,c,b,l,i,d,t,day,x\n" +
		`'=1+1,''-7,-5,-7,'-7+1,' +x,"",,"a,""b""",-` + maxUint + `,"[""` + maxUint + `""]",'-inf,0.1,false,2023-11-21,0x00ff` + "\n"
	var held strings.Builder
	Check(t, result.WriteCSV(&held))
	if streamed := Must(p.stream(query.CSV, awkward))(t); streamed != wantCSV || held.String() != wantCSV {
		t.Errorf("streamed:\n%sheld:\n%s", streamed, &held)
	}

	for i, field := range Must(csv.NewReader(strings.NewReader(wantCSV)).ReadAll())(t)[1] {
		if got := query.UnguardCSV(field); got != result.Rows[0][i].Text {
			t.Errorf("%s is read back as %q", result.Columns[i].Name, got)
		}
	}

	const wantJSON = `{"@a":"=1+1","q":"'-7","n":-5,"w":"-7","f":"-7+1","p":" +x","e":"","z":null,"c":"a,\"b\"","b":"-` + maxUint +
		`","l":["` + maxUint + `"],"i":"-inf","d":0.1,"t":false,"day":"2023-11-21","x":"0x00ff"}` + "\n"
	if streamed := Must(p.stream(query.JSONLines, awkward))(t); streamed != wantJSON {
		t.Error(streamed)
	}
	if got := string(result.AppendJSON(nil)); got != "[\n"+wantJSON+"]" {
		t.Error(got)
	}

	if got := Must(p.stream(query.CSV, "SELECT 1 AS a WHERE false"))(t); got != "a\n" {
		t.Errorf("%q", got)
	}
}

func TestParquetIsExactAndInOrder(t *testing.T) {
	t.Parallel()
	p := newProject(t, moves)
	file := Must(p.stream(query.Parquet, "SELECT value * 1 AS big, memo, small FROM token__move ORDER BY value DESC"))(t)

	type row struct {
		Big   string `parquet:"big"`
		Memo  string `parquet:"memo"`
		Small uint64 `parquet:"small"`
	}
	rows := Must(parquet.Read[row](bytes.NewReader([]byte(file)), int64(len(file))))(t)
	if len(rows) != len(moves) || rows[0].Big != maxUint || rows[4].Memo != "=1+1" || rows[5].Small != 1e18+1 {
		t.Errorf("%+v", rows)
	}
}

func TestAStreamHasNoLimitOnRows(t *testing.T) {
	t.Parallel()
	p := newProject(t, moves)
	limits := query.DefaultLimits()
	limits.Rows = 10
	p.engine = openEngine(t, p.source, limits)

	lines := strings.Fields(Must(p.stream(query.CSV, "FROM range(200000)"))(t))
	for i, line := range lines[1:] {
		if line != fmt.Sprint(i) {
			t.Fatalf("row %d is %s", i, line)
		}
	}
	if len(lines) != 200_001 {
		t.Errorf("%d lines", len(lines))
	}

	// The stream has had one thread, and the next statement has them all again.
	p.want("SELECT current_setting('threads')", newProject(t, moves).answer("SELECT current_setting('threads')"))

	_, err := p.engine.Query(t.Context(), "FROM range(11)")
	if past, isPast := errors.AsType[*query.LimitError](err); !isPast || past.Limit != query.RowLimit {
		t.Errorf("%v", err)
	}
}

type fullDisk struct{}

var errFull = errors.New("the disk is full")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestAStreamThatBreaksOffDoesNotLookWhole(t *testing.T) {
	t.Parallel()
	p := newProject(t, moves)

	text, err := p.stream(query.CSV, "SELECT if(range < 3000000, range, error('late')) FROM range(3000001)")
	WantError(t, err, "late")
	if _, err := csv.NewReader(strings.NewReader(text)).ReadAll(); err == nil {
		t.Errorf("%d bytes of a failed export are valid CSV", len(text))
	}

	text, err = p.stream(query.CSV, "SELECT error('early')")
	WantError(t, err, "early")
	if text != "" {
		t.Errorf("%q", text)
	}

	if _, err := p.engine.Stream(t.Context(), fullDisk{}, query.CSV, "FROM range(1000000000)"); !errors.Is(err, errFull) {
		t.Errorf("%v", err)
	}
	p.want("SELECT count(*) FROM token__move", "7")
}
