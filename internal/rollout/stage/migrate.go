package stage

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/config/ruleset"
)

// version1 kept whole files, and one soak for all of a pool's edits.
type version1 struct {
	Pools map[string]struct {
		Earlier []struct {
			ruleset.ID
			File *int `json:"file"`
		} `json:"earlier"`
		Revertible []struct {
			ruleset.ID
			Editions []string `json:"editions"`
		} `json:"revertible"`
	} `json:"pools"`
	Files []struct {
		Name string `json:"name"`
		Data []byte `json:"data"`
	} `json:"files"`
}

// migrateVersion1 drops the soaks. They did not say whether any canary had tried an edit.
func migrateVersion1(plain []byte, set *ruleset.Set) (Record, error) {
	var old version1
	if err := json.Unmarshal(plain, &old); err != nil {
		return Record{}, err
	}
	var files [][]*ruleset.Document
	for _, file := range old.Files {
		files = append(files, parseEarlier(file.Name, file.Data))
	}
	record := Record{Pools: map[string]Pool{}}
	for name, entry := range old.Pools {
		pool := Pool{}.clone()
		for _, earlier := range entry.Earlier {
			edit := Edit{}.withEarlier(earlier.ID, earlier.File, files)
			edit.Edition = ruleset.EditionName(earlier.ID, edit.Earlier, set.Document(earlier.ID))
			pool.Waiting[earlier.ID] = edit
		}
		for _, revertible := range entry.Revertible {
			// An empty edition stood for the time before the document came.
			pool.Past[revertible.ID] = History{Editions: slices.DeleteFunc(revertible.Editions, func(edition string) bool { return edition == "" })}
		}
		record.Pools[name] = pool
	}
	return record.WithEdits(set, set, time.Time{}), nil
}
