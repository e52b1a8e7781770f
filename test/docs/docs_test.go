// Package docs checks that the manual points at things that exist.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

var (
	// quotedPath matches a Go file or a folder in backticks, such as `rollout/gates.go` or `node/`.
	quotedPath = regexp.MustCompile("`([a-z][a-z_/-]*(?:/|/[a-z_]+\\.(?:go|md)))`")
	// relativeLink gives the file and the anchor of a Markdown link.
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor  = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestArchitectureNamesFilesThatExist(t *testing.T) {
	paths := quotedPath.FindAllStringSubmatch(read(t, filepath.Join(root, "docs/architecture.md")), -1)
	if len(paths) == 0 {
		t.Fatal("the page names no file")
	}
	for _, match := range paths {
		if !exists(filepath.Join(root, "internal", match[1])) && !exists(filepath.Join(root, match[1])) {
			t.Errorf("%s does not exist", match[1])
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(root, "docs/*.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range append(pages, filepath.Join(root, "README.md")) {
		for _, link := range relativeLink.FindAllStringSubmatch(read(t, page), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if !exists(target) {
				t.Errorf("%s links to %s, which does not exist", page, link[1])
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s links to #%s, which is no heading of %s", page, anchor, target)
			}
		}
	}
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(page string) []string {
	var names []string
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		name := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(name, " ", "-"))
	}
	return names
}
