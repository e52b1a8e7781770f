package lab

import "testing"

// Step runs part of a story as a subtest, and ends the story if it fails. Meanwhile *current is that subtest.
func Step(current **testing.T, name string, part func()) {
	whole := *current
	passed := whole.Run(name, func(t *testing.T) {
		*current = t
		part()
	})
	if *current = whole; !passed {
		whole.FailNow()
	}
}
