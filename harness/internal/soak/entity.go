package soak

import (
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// addEntities gives a generated nest an entity with each holder's balance and least change.
func addEntities(files nest.Bundle) {
	files[nest.EntitiesFile] = `entities = [{name = "holders", sql = "holders.sql", key = ["holder"], max_rows = 100_000}]`
	files["holders.sql"] = `SELECT holder, sum(change) AS balance, min(change) AS least
FROM (SELECT "to" AS holder, value_big AS change FROM token__transfer UNION ALL SELECT "from", -value_big FROM token__transfer) GROUP BY holder`
}

// recompute gives the rows of that entity from the transfers below a block.
func recompute(batch *rows.Batch, next uint64) (all []string) {
	index := slices.IndexFunc(batch.Tables, func(t *rows.Table) bool { return t.Name == "token__transfer" })
	transfers := batch.Tables[index]

	changes := map[string][]*big.Int{}
	for row := 0; row < transfers.Len() && transfers.Blocks()[row] < next; row++ {
		cells := transfers.Row(row)
		value, _ := new(big.Int).SetString(cells["value"], 10)
		changes[cells["to"]] = append(changes[cells["to"]], value)
		changes[cells["from"]] = append(changes[cells["from"]], new(big.Int).Neg(value))
	}

	for _, holder := range slices.Sorted(maps.Keys(changes)) {
		balance := new(big.Int)
		for _, change := range changes[holder] {
			balance.Add(balance, change)
		}
		least := slices.MinFunc(changes[holder], (*big.Int).Cmp)
		all = append(all, fmt.Sprintf("[%s %s %s]", holder, balance, least))
	}
	return all
}
