package entity_test

import (
	"testing"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/entity"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

func TestEveryMistakeInANestsSQLIsFoundWithNoDataset(t *testing.T) {
	t.Parallel()
	files := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20}).Nest("")
	files[nest.EntitiesFile] = `entities = [{name = "counts", sql = "counts.sql", key = ["k"], max_rows = 9}, {name = "sorted", sql = "sorted.sql", key = ["k"], max_rows = 9}]`
	files["counts.sql"] = "SELECT address AS k, count(*) AS n FROM token__transfer GROUP BY 1"
	files["sorted.sql"] = "SELECT address AS k FROM token__transfer ORDER BY 1"
	files["views/a.sql"] = "CREATE VIEW broken AS SELECT nonsense FROM nowhere; CREATE VIEW busy AS FROM counts WHERE n > 1"
	files["views/lucky.sql"] = "FROM busy WHERE random() < 0.5"
	files["checks/fine.sql"] = "SELECT k FROM busy"
	files["checks/misspelt.sql"] = "SELECT kk FROM busy"

	mistakes := map[string]string{"entity sorted": "ORDER BY", "view broken": "nowhere", "check misspelt": "kk"}
	compiled := Must(entity.CompileNest(t.Context(), Must(nest.Load(files))(t)))(t)
	if len(compiled) != 7 {
		t.Fatalf("%d pieces of SQL were compiled, not 7", len(compiled))
	}
	for _, c := range compiled {
		if want, isWrong := mistakes[string(c.Kind)+" "+c.Name]; isWrong {
			WantError(t, c.Err, c.File, want)
			continue
		}
		if c.Err != nil || len(c.Columns) == 0 || c.Repeatable != (c.Name != "lucky") {
			t.Errorf("%+v", c)
		}
	}
}
