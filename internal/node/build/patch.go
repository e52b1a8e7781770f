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

// fuzzFor leaves each hunk that has context a line of it that must match. Otherwise it would apply anywhere.
func fuzzFor(patch string) int {
	fuzz := defaultFuzz
	for _, hunk := range strings.Split("\n"+patch, "\n@@ ")[1:] {
		// The longest run of context stands for that at its ends, as diff makes both the same where the file allows.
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
