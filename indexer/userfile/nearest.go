package userfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest ends a message about an unknown name with the nearest known one.
func Suggest(name string, known []string) string {
	if len(known) == 0 {
		return "; there are none"
	}
	name = strings.ToLower(name[:min(len(name), 200)])
	distance := func(other string) int {
		other = strings.ToLower(other)
		if strings.HasPrefix(other, name) || strings.HasPrefix(name, other) {
			return 1
		}
		return levenshtein.ComputeDistance(name, other)
	}
	exact := func(other string) bool { return strings.EqualFold(other, name) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if i := slices.IndexFunc(known, exact); i >= 0 {
		nearest = known[i]
	}
	return fmt.Sprintf("; the nearest is %q", nearest)
}
