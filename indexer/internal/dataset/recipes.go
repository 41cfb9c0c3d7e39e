package dataset

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

// recipesName is the file that has recipes by the identity of their nest. While a dataset
// changes nests it has both, so that it is right whichever manifest a crash leaves.
const recipesName = "recipes.json"

const callsRaw = "calls_raw"

// readRecipes returns no recipes if the file is missing or damaged. No table is then known to suit another nest.
func readRecipes(files vfs.FS, dir string) map[string]nest.Recipes {
	var stored map[string]nest.Recipes
	text, err := disk.ReadFile(files, files.PathJoin(dir, recipesName))
	if err != nil || json.Unmarshal(text, &stored) != nil || stored == nil {
		return map[string]nest.Recipes{}
	}
	return stored
}

// saveRecipes stores a nest's recipes, beside those of the nest with the identity other.
func saveRecipes(files vfs.FS, dir string, n *nest.Nest, other string) error {
	stored := readRecipes(files, dir)
	identity := n.Identity()
	recipes := n.Recipes()
	if maps.Equal(stored[identity].Tables, recipes.Tables) {
		return nil
	}

	maps.DeleteFunc(stored, func(owner string, _ nest.Recipes) bool { return owner != other })
	stored[identity] = recipes
	text, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return disk.Replace(files, files.PathJoin(dir, recipesName), text)
}

// Plan is what it takes to bring a dataset to a nest that has changed. Each list is of tables, in order.
// A table whose definition has changed is both dropped and fetched.
type Plan struct {
	Keep  []string `json:"keep"`
	Fetch []string `json:"fetch"`
	Drop  []string `json:"drop"`
	// From is the new first block, if that moves. The rows of all tables below it are dropped.
	From *uint64 `json:"from_block,omitempty"`
	// Blind says that the dataset does not remember how its tables were made, so none can be kept.
	Blind bool `json:"blind,omitempty"`
}

// PlanFor compares a nest with the one that a dataset was built from, which has the given identity.
func PlanFor(files vfs.FS, dir, identity string, n *nest.Nest) Plan {
	old, remembered := readRecipes(files, dir)[identity]
	wanted := n.Recipes()
	plan := Plan{Blind: !remembered}

	// calls_raw has calls that no other table knows of, so it can lose rows by itself.
	losesCalls := slices.ContainsFunc(old.Called, func(contract string) bool { return !slices.Contains(wanted.Called, contract) })

	for _, table := range slices.Sorted(maps.Keys(old.Tables)) {
		recipe := old.Tables[table]
		changed := recipe.Hash != wanted.Tables[table].Hash
		if changed && (!recipe.Raw || table == callsRaw && losesCalls) {
			plan.Drop = append(plan.Drop, table)
		}
	}

	for _, table := range slices.Sorted(maps.Keys(wanted.Tables)) {
		recipe := wanted.Tables[table]

		// A rival is a dropped table whose event has this one's topic but another declaration. A log that only
		// the rival could decode now belongs in logs_raw. No stored row has that log whole, so the topic is fetched again.
		hadRival := slices.ContainsFunc(plan.Drop, func(dropped string) bool {
			rival := old.Tables[dropped]
			return rival.Topic == recipe.Topic && rival.Declaration != recipe.Declaration
		})
		switch {
		case recipe.Hash == old.Tables[table].Hash && !hadRival:
			plan.Keep = append(plan.Keep, table)
		case !recipe.Raw:
			plan.Fetch = append(plan.Fetch, table)
		}
	}
	return plan
}
