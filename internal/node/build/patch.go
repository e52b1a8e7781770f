package build

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

func (b Builder) patch(ctx context.Context, source string) error {
	for i, text := range b.Recipe.Patches {
		file := filepath.Join(b.Work, fmt.Sprintf("%d.patch", i+1))
		// YAML's |- drops the last line's end, without which patch takes the diff to be cut off.
		if err := os.WriteFile(file, []byte(strings.TrimSuffix(text, "\n")+"\n"), 0o644); err != nil {
			return err
		}
		if err := b.run(ctx, source, "patch", "-p1", "--batch", "--forward", fmt.Sprint("--fuzz=", fuzzFor(text)), "--input", file); err != nil {
			return fmt.Errorf("patch %d does not apply: %w", i+1, err)
		}
	}
	return nil
}

// defaultFuzz is how many lines of context patch ignores at each end of a hunk, if it must.
const defaultFuzz = 2

// fuzzFor lowers the fuzz until each hunk must match a line of its context. Otherwise the hunk would apply anywhere.
func fuzzFor(patch string) int {
	fuzz := defaultFuzz
	for _, hunk := range strings.Split("\n"+patch, "\n@@ ")[1:] {
		// The longest run of unchanged lines approximates how much context the hunk has at each end.
		longest, run := 0, 0
		for _, line := range strings.Split(strings.TrimRight(hunk, "\n"), "\n")[1:] {
			if run++; line != "" && line[0] != ' ' {
				run = 0
			}
			longest = max(longest, run)
		}
		if longest > 0 {
			fuzz = min(fuzz, longest-1)
		}
	}
	return fuzz
}
