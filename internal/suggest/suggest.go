// Package suggest finds the name that someone probably meant.
//
// It imports nothing from this module.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Hint returns the end of an error message about the unknown name: the nearest
// known name or, when none is near, a list of them.
func Hint(name string, known []string) string {
	nearest, least := "", len(name)/3+2
	for _, candidate := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); d < least {
			nearest, least = candidate, d
		}
	}
	if nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	const listed = 20
	if len(known) > listed {
		return "choose from " + strings.Join(known[:listed], ", ") + ", …"
	}
	return "choose from " + strings.Join(known, ", ")
}
