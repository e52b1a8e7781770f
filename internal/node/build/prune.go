package build

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// keptPerRule covers a revert of the recipe, and of the kernel, and of both.
	keptPerRule = 4
	// keptUnused is how long the builds of a rule stay once the rule has left the node.
	keptUnused = 90 * 24 * time.Hour
)

type keptBuild struct {
	key, rule string
	used      time.Time
}

// Usage is what the host's rules hold in this boot.
type Usage struct {
	Rules, Keys []string
}

// Prune deletes old builds. The caller must hold the records' lock.
func (s Store) Prune(usage Usage, now time.Time) error {
	entries, err := os.ReadDir(s.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var builds []keptBuild
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || entry.Name() == unfinishedDir {
			continue
		}
		rule, _ := os.ReadFile(filepath.Join(s.Dir, entry.Name(), ruleFile))
		builds = append(builds, keptBuild{entry.Name(), string(rule), info.ModTime()})
	}
	for _, key := range expired(builds, usage, now) {
		if err := s.discard(key); err != nil {
			return err
		}
	}
	return nil
}

func expired(builds []keptBuild, usage Usage, now time.Time) []string {
	slices.SortFunc(builds, func(a, b keptBuild) int { return b.used.Compare(a.used) })
	var keys []string
	newer := map[string]int{}
	for _, b := range builds {
		abandoned := !slices.Contains(usage.Rules, b.rule) && now.Sub(b.used) > keptUnused
		if (newer[b.rule] >= keptPerRule || abandoned) && !slices.Contains(usage.Keys, b.key) {
			keys = append(keys, b.key)
		}
		newer[b.rule]++
	}
	return keys
}
