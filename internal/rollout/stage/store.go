package stage

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// The stored form is a gzip of JSON. Fields are only ever added.
const formatVersion = 2

// maxPlain is far more than a ConfigMap of real documents unpacks to.
const maxPlain = 64 << 20

// ErrNewer means that a later release wrote the record.
var ErrNewer = errors.New("it was written by a later release of hwrules")

type stored struct {
	Version int                   `json:"version"`
	Pools   map[string]storedPool `json:"pools"`
	// Editions are the earlier documents that pools run, each once and without the rest of its file.
	Editions []storedEdition `json:"editions,omitempty"`
}

type storedPool struct {
	Gate
	Deleted bool            `json:"deleted,omitempty"`
	Waiting []storedEdit    `json:"waiting,omitempty"`
	Past    []storedHistory `json:"past,omitempty"`
	Rescans []string        `json:"rescans,omitempty"`
}

type storedEdit struct {
	ruleset.ID
	Edit
	// EarlierIndex is into stored.Editions.
	EarlierIndex *int `json:"earlier,omitempty"`
}

type storedHistory struct {
	ruleset.ID
	History
}

type storedEdition struct {
	File     string          `json:"file"`
	Document json.RawMessage `json:"document"`
}

// Marshal returns the stored form without the stamp, or nil if no pool has had after. Equal records give equal bytes.
func (r Record) Marshal() []byte {
	if len(r.Pools) == 0 {
		return nil
	}
	all, indexes := stored{Version: formatVersion, Pools: map[string]storedPool{}}, map[string]*int{}
	for _, name := range r.poolNames() {
		pool := r.Pools[name]
		entry := storedPool{Gate: pool.Gate, Deleted: pool.Deleted, Rescans: pool.Rescans}
		for _, id := range pool.Edits() {
			earlier := pool.Waiting[id].Earlier
			key := ruleset.EditionName(id, nil, earlier)
			if earlier != nil && indexes[key] == nil {
				indexes[key], all.Editions = new(len(all.Editions)), append(all.Editions, storedEdition{earlier.Pos.File, earlier.Text()})
			}
			entry.Waiting = append(entry.Waiting, storedEdit{id, pool.Waiting[id], indexes[key]})
		}
		for _, id := range slices.SortedFunc(maps.Keys(pool.Past), ruleset.ID.Compare) {
			entry.Past = append(entry.Past, storedHistory{id, pool.Past[id]})
		}
		all.Pools[name] = entry
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	// Neither these types nor a buffer can make writing fail.
	_ = json.NewEncoder(writer).Encode(all)
	_ = writer.Close()
	return packed.Bytes()
}

// Unmarshal reads what Marshal wrote, in this release or an earlier one. set is the documents that were stored with it.
func Unmarshal(packed []byte, set *ruleset.Set) (Record, error) {
	if len(packed) == 0 {
		return Record{}, nil
	}
	record, err := unmarshal(packed, set)
	if err != nil {
		return Record{}, fmt.Errorf("reading the pools' stages: %w", err)
	}
	return record, nil
}

func unmarshal(packed []byte, set *ruleset.Set) (Record, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return Record{}, err
	}
	plain, err := io.ReadAll(io.LimitReader(reader, maxPlain))
	if err != nil {
		return Record{}, err
	}
	var all stored
	// Another format may not fit these types, but its version is still read.
	err = json.Unmarshal(plain, &all)
	switch {
	case all.Version > formatVersion:
		return Record{}, ErrNewer
	case all.Version == 1:
		return migrateVersion1(plain, set)
	case err != nil:
		return Record{}, err
	case all.Version != formatVersion:
		return Record{}, errors.New("it has no version")
	}

	var editions [][]*ruleset.Document
	for _, edition := range all.Editions {
		editions = append(editions, parseEarlier(edition.File, edition.Document))
	}
	record := Record{Pools: map[string]Pool{}}
	for name, entry := range all.Pools {
		pool := Pool{Gate: entry.Gate, Deleted: entry.Deleted, Rescans: entry.Rescans}.clone()
		if pool.After = slices.Compact(slices.Sorted(slices.Values(pool.After))); name != NoPool {
			pool.MinCanaries = max(1, pool.MinCanaries)
		}
		for _, waiting := range entry.Waiting {
			pool.Waiting[waiting.ID] = waiting.withEarlier(waiting.ID, waiting.EarlierIndex, editions)
		}
		for _, past := range entry.Past {
			pool.Past[past.ID] = past.History
		}
		record.Pools[name] = pool
	}
	return record, nil
}

// parseEarlier leaves out a document that this release cannot compile.
func parseEarlier(file string, data []byte) []*ruleset.Document {
	documents, _ := ruleset.ParseStored(yamldoc.File{Name: file, Data: data})
	return documents
}

func find(documents []*ruleset.Document, id ruleset.ID) *ruleset.Document {
	if i := slices.IndexFunc(documents, func(d *ruleset.Document) bool { return d.ID == id }); i >= 0 {
		return documents[i]
	}
	return nil
}

// withEarlier sets Earlier from one of the files, or Unknown if that lacks it. An edit without an index has no earlier edition.
func (e Edit) withEarlier(id ruleset.ID, index *int, files [][]*ruleset.Document) Edit {
	if index == nil {
		return e
	}
	if *index >= 0 && *index < len(files) {
		e.Earlier = find(files[*index], id)
	}
	e.Unknown = e.Earlier == nil
	return e
}
