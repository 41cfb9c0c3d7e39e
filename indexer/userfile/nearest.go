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

	// The time that a distance takes grows with the length of the name.
	name = strings.ToLower(name[:min(len(name), 200)])

	// An abbreviation is near, though not as near as a slip of one letter.
	distance := func(other string) int {
		edits := 2 * levenshtein.ComputeDistance(name, strings.ToLower(other))
		if strings.HasPrefix(strings.ToLower(other), name) {
			return min(edits, 3)
		}
		return edits
	}

	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	return fmt.Sprintf("; the nearest is %q", nearest)
}
