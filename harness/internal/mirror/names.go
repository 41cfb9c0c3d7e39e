package mirror

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

const (
	// stateTable holds the mirror's cursor.
	stateTable = "_mirror"
	// keyColumn is the primary key that an entity's table gets.
	keyColumn = "_key"

	// maxName is the most bytes in a name. PostgreSQL would cut a longer one short, and two might then be the same.
	maxName = 63
	// keptOfName leaves room for an underscore and eight hex digits.
	keptOfName = maxName - 9
)

// reservedNames are the mirror's own, and those of the columns that PostgreSQL adds to every table.
var reservedNames = []string{stateTable, keyColumn, "cmax", "cmin", "ctid", "tableoid", "xmax", "xmin"}

// postgresName returns the name that a table or a column has in the mirror.
func postgresName(name string) string {
	if len(name) <= maxName && !slices.Contains(reservedNames, name) {
		return name
	}

	start := strings.ToValidUTF8(name[:min(len(name), keptOfName)], "")
	hash := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s_%x", start, hash[:4])
}

func quote(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

var schemaName = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,62}$`)

// checkSchemaName allows the names that need no quotes, in a query or after LISTEN.
func checkSchemaName(name string) error {
	if !schemaName.MatchString(name) || strings.HasPrefix(name, "pg_") {
		return fmt.Errorf("%w: a schema's name has up to 63 lower-case letters, digits and _, and starts with neither a digit nor pg_", ErrConfig)
	}
	return nil
}

// definition returns what stands between the parentheses of a table's CREATE TABLE.
func definition(table *indexer.Table) string {
	var columns []string
	for _, column := range table.Columns {
		text := quote(postgresName(column.Name)) + " " + postgresType(column, table.IsEntity)
		if !column.Nullable {
			text += " NOT NULL"
		}
		columns = append(columns, text)
	}

	// An entity's own key may hold NULLs, or text too long for an index, so a hash of it stands in.
	if table.IsEntity {
		columns = append(columns, quote(keyColumn)+" bytea PRIMARY KEY")
	}
	return strings.Join(columns, ", ")
}

// entityTypes has PostgreSQL's types for those of DuckDB that say more than a column's Type does.
var entityTypes = map[string]string{
	// A sum of wide integers can pass 78 digits.
	"BIGNUM":                   "numeric",
	"DATE":                     "date",
	"DOUBLE":                   "double precision",
	"FLOAT":                    "real",
	"TIMESTAMP":                "timestamp",
	"TIMESTAMP WITH TIME ZONE": "timestamptz",
}

func postgresType(column indexer.Column, inEntity bool) string {
	if name, ok := entityTypes[column.SQLType]; ok {
		return name
	}

	switch column.Type {
	case rows.Uint:
		// Only these two are sure to fit a signed integer.
		if !inEntity && (column.Name == "block_number" || column.Name == "block_timestamp") {
			return "bigint"
		}
		return "numeric(20,0)"
	case rows.Int:
		return "bigint"
	case rows.Bool:
		return "boolean"
	case rows.Wide:
		return "numeric(78,0)"
	case rows.Decimal:
		return "numeric"
	case rows.JSON:
		return "jsonb"
	default:
		return "text"
	}
}
