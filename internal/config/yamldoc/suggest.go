package yamldoc

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// DidYouMean returns `; did you mean "x"?` for the candidate nearest to a misspelt word, or "" if none is near.
func DidYouMean(word string, candidates []string) string {
	if nearest := Nearest(word, candidates); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// Nearest returns the candidate that DidYouMean suggests, or "". Of candidates equally near, the first wins.
func Nearest(word string, candidates []string) string {
	const longest = 100
	if len(word) > longest {
		return ""
	}
	nearest, within := "", max(1, len(word)/3)
	for _, candidate := range candidates {
		if distance := typos(strings.ToLower(word), strings.ToLower(candidate)); distance <= within {
			nearest, within = candidate, distance-1
		}
	}
	return nearest
}

// typos is the edit distance, in which one swap of neighbouring letters counts once.
func typos(word, candidate string) int {
	distance := levenshtein.ComputeDistance(word, candidate)
	for i := 1; distance == 2 && i < len(word); i++ {
		if word[:i-1]+word[i:i+1]+word[i-1:i]+word[i+1:] == candidate {
			return 1
		}
	}
	return distance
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
