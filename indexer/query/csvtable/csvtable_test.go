package csvtable_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/indexer/query/csvtable"
)

func describe(text string) string {
	table, err := csvtable.Read("t.csv", []byte(text))
	if err != nil {
		return err.Error()
	}

	var columns []string
	for _, c := range table.Columns {
		columns = append(columns, c.Name+" "+c.Type)
	}
	return fmt.Sprint(strings.Join(columns, ", "), " ", table.Rows)
}

func TestValuesDecideTheTypes(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"a,b\n-1,1.5\n,.25\n":                       "a BIGINT, b DECIMAL(38,2) [[-1 1.5] [ .25]]",
		"a,b\n1000000000000000000,1E+18\n":          "a BIGNUM, b DOUBLE [[1000000000000000000 1E+18]]",
		"a,b\n2024-01-31,2024-01-31T01:00:00+02:00": "a DATE, b TIMESTAMP [[2024-01-31 2024-01-30 23:00:00]]",
		"a,b\n0xABCDEF12,TRUE\n":                    "a VARCHAR, b BOOLEAN [[0xabcdef12 TRUE]]",
		"a,b\n007,1inch\n8,0x\n":                    "a VARCHAR, b VARCHAR [[007 1inch] [8 0x]]",
		"a,b\n":                                     "a VARCHAR, b VARCHAR []",
	} {
		if got := describe(text); got != want {
			t.Errorf("%q: %s", text, got)
		}
	}
}

func TestEachWayOfSavingGivesTheSameTable(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"name,n\n\"a, b\",1\n",
		"name;n\r\na, b;1\r\n;\r\n",
		"name,n\r\"a, b\",1.0\r",
		"sep=;\nname;n\na, b;1",
		"\nname\tn\t\na, b\t1\t\n\n",
		"name, n \n \"a, b\", 1\n",
	} {
		if got := describe(text); got != "name VARCHAR, n BIGINT [[a, b 1]]" {
			t.Errorf("%q: %s", text, got)
		}
	}
}

func TestWhatIsAmbiguousIsNamed(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"n\n1\n\"1,234\"\n":                 `t.csv:3: column n has "1,234"; write a number as`,
		"n\n1\n2\nn/a\n":                    `t.csv:4: column n has "n/a"`,
		"n\n$5\n":                           `t.csv:2: column n has "$5"`,
		"day\n01/02/2024\n":                 `t.csv:2: column day has "01/02/2024"; write a date as`,
		"Prices\na,b\n":                     "t.csv:2: this line has 2 fields",
		"Prices,\na,b\n":                    "t.csv:1: column 2 has no name",
		"Prices,USD\nday,price\nx,1\ny,2\n": "remove the lines above it",
		"a,A\n1,2\n":                        "t.csv:1: two columns are named",
		"0xabcdef12,x\n":                    "is a value",
		"name\ncaf\xe9\n":                   "t.csv:2: this is not UTF-8",
		"a,b\n1,x\na,b\n":                   "t.csv:3: this line repeats the header",
		"a\n\"unclosed\nand on\n":           "t.csv:2: ",
		"":                                  "t.csv: the file is empty",
	} {
		if got := describe(text); !strings.Contains(got, want) {
			t.Errorf("%q: %s", text, got)
		}
	}
}
