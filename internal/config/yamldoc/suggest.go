package yamldoc

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// DidYouMean returns `; did you mean "x"?` for the candidate nearest to a misspelt word, or "" if none is near.
// Of candidates equally near, the first wins.
func DidYouMean(word string, candidates []string) string {
	const longest = 100
	if len(word) > longest {
		return ""
	}
	nearest, within := "", max(2, len(word)/3)
	if len(word) < 4 {
		within = 1
	}
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); distance <= within {
			nearest, within = candidate, distance-1
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
}

// Expected is like DidYouMean, but lists the candidates when none is near and they are few.
func Expected(word string, candidates []string) string {
	const most = 16
	last := len(candidates) - 1
	switch suggestion := DidYouMean(word, candidates); {
	case suggestion != "" || last < 0 || last >= most:
		return suggestion
	case last == 0:
		return "; expected " + candidates[0]
	}
	return "; expected " + strings.Join(candidates[:last], ", ") + " or " + candidates[last]
}
