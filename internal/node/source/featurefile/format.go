// Package featurefile reads and writes the file from which NFD's local source takes labels.
package featurefile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hwrules/hwrules/pkg/label"
)

const (
	// MaxSize is NFD's limit. A larger file loses all its labels.
	MaxSize = 65536

	comment         = "# Written by hwrules-source. Edits are overwritten.\n"
	expiryDirective = "# +expiry-time="
	// noLabelDirective covers only the next line.
	noLabelDirective = "# +no-label"
)

// Content is what a file says. No key or value has white space, so none needs quoting.
type Content struct {
	Labels map[string]string
	// Features reach the node's NodeFeature, and are no labels.
	Features map[string]string
	Expiry   time.Time
}

func (c Content) encode() []byte {
	// The directive covers the lines after it.
	data := fmt.Appendf(nil, "%s%s%s\n", comment, expiryDirective, c.Expiry.UTC().Format(time.RFC3339))
	for _, key := range slices.Sorted(maps.Keys(c.Labels)) {
		data = fmt.Appendf(data, "%s=%s\n", key, c.Labels[key])
	}
	for _, key := range slices.Sorted(maps.Keys(c.Features)) {
		data = append(data, featureLines(key, c.Features[key])...)
	}
	return data
}

func featureLines(key, value string) string {
	return noLabelDirective + "\n" + key + "=" + value + "\n"
}

// split shares the features among as many files as they need. The first has the labels.
func (c Content) split() []Content {
	files := []Content{{Labels: c.Labels, Features: map[string]string{}}}
	size := len(files[0].encode())
	for _, key := range slices.Sorted(maps.Keys(c.Features)) {
		added := len(featureLines(key, c.Features[key]))
		if size+added > MaxSize {
			files, size = append(files, Content{Features: map[string]string{}}), len(Content{}.encode())
		}
		files[len(files)-1].Features[key], size = c.Features[key], size+added
	}
	return files
}

func decode(data []byte) Content {
	c := Content{Labels: map[string]string{}, Features: map[string]string{}}
	into := c.Labels
	for line := range strings.SplitSeq(string(data), "\n") {
		if stamp, ok := strings.CutPrefix(line, expiryDirective); ok {
			c.Expiry, _ = time.Parse(time.RFC3339, stamp) // a bad time is zero, and so due for rewriting
		} else if line == noLabelDirective {
			into = c.Features
		} else if key, value, ok := strings.Cut(line, "="); ok && !strings.HasPrefix(line, "#") {
			into[key], into = value, c.Labels
		}
	}
	return c
}

// Fit returns as many of the labels as NFD will read.
// Those already published go first, so that a new Device cannot push out what pods depend on.
func Fit(labels, published map[string]string) map[string]string {
	rank := func(key string) int {
		if key == label.Scanned {
			return 0
		}
		if _, ok := published[key]; ok {
			return 1
		}
		return 2
	}
	keys := slices.Sorted(maps.Keys(labels))
	slices.SortStableFunc(keys, func(a, b string) int { return rank(a) - rank(b) })
	room := MaxSize - len(Content{}.encode())
	fitted := map[string]string{}
	for _, key := range keys {
		room -= len(key) + len(labels[key]) + len("=\n")
		if room < 0 {
			break
		}
		fitted[key] = labels[key]
	}
	return fitted
}
