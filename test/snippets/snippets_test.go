// Package snippets_test installs hwrules in each way that docs/install.md and the README give, with the pages' own text.
// The controller runs as each install describes it. Other nodes' pods are simulated, and test/release has a real node.
package snippets_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/test/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const (
	readme      = "README.md"
	installPage = "docs/install.md"
)

// snippet is the one piece of a page that has these words.
type snippet struct{ page, words string }

var (
	quickStart   = snippet{readme, "hwrules adopt"}
	readmeRule   = snippet{readme, "kind: Rule"}
	noCluster    = snippet{readme, "make demo"}
	fromAClone   = snippet{installPage, "make deploy IMAGE"}
	fromARelease = snippet{installPage, "oci://"}
	plainRelease = snippet{installPage, "install.yaml"}
	stepByStep   = snippet{installPage, "make image"}
	chartValues  = snippet{installPage, "shippedRules: "}
	overlay      = snippet{installPage, "configMapGenerator"}
	sidecar      = snippet{installPage, "nfd/overlays/default"}
	nfdValues    = snippet{installPage, "$NFD_CHART"}
	upgrade      = snippet{installPage, "helm upgrade hwrules"}
	uninstall    = snippet{installPage, "helm uninstall"}
)

// story is a reader's way through some snippets. It fails unless it takes them all.
type story struct {
	name     string
	snippets []snippet
	follow   func(*reader)
}

var stories = []story{
	{"QuickStart", []snippet{quickStart}, followQuickStart},
	{"Clone", []snippet{fromAClone, readmeRule}, followClone},
	{"Release", []snippet{fromARelease, readmeRule, uninstall, plainRelease}, followRelease},
	{"Helm4", []snippet{stepByStep, chartValues, readmeRule, upgrade, uninstall}, followChart},
	{"Helm3", []snippet{stepByStep, chartValues, readmeRule, upgrade}, followChartWithHelm3},
	{"Kustomize", []snippet{overlay}, followOverlay},
	{"SidecarByKustomize", []snippet{sidecar, readmeRule}, followSidecar},
	{"SidecarByValues", []snippet{nfdValues, readmeRule}, followNFDValues},
}

func TestInstall(t *testing.T) {
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) {
			r := newReader(t)
			story.follow(r)
			for _, s := range story.snippets {
				if !r.taken[s] {
					t.Errorf("the story has not taken %v", s)
				}
			}
		})
	}
}

func TestEverySnippetHasAStory(t *testing.T) {
	// This one installs nothing.
	taken := []string{noCluster.text(t)}
	for _, story := range stories {
		for _, s := range story.snippets {
			taken = append(taken, s.text(t))
		}
	}
	for _, page := range []string{readme, installPage} {
		for _, text := range snippetsOf(t, page) {
			if !slices.Contains(taken, text) {
				t.Errorf("no story runs this snippet of %s:\n%s", page, text)
			}
		}
	}
}

// code matches a fenced block, or a whole command that installs and stands in a sentence.
var code = regexp.MustCompile("(?ms)^ *```\\w*\n(.*?)^ *```$|`((?:kubectl (?:apply|create) -[fk]|helm (?:install|upgrade)) [^`]+)`")

func snippetsOf(t *testing.T, page string) (texts []string) {
	for _, match := range code.FindAllStringSubmatch(read(t, page), -1) {
		texts = append(texts, match[1]+match[2])
	}
	return texts
}

func (s snippet) text(t *testing.T) string {
	t.Helper()
	texts := slices.DeleteFunc(snippetsOf(t, s.page), func(text string) bool { return !strings.Contains(text, s.words) })
	if len(texts) != 1 {
		t.Fatalf("%d snippets of %s have %q; want one", len(texts), s.page, s.words)
	}
	return texts[0]
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(lab.Root(filepath.FromSlash(path)))
	lab.Check(t, err)
	return string(text)
}
