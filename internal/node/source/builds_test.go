package source

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/node/reportdir"
	"github.com/hwrules/hwrules/pkg/label"
)

func TestKeptBuildsAreLabelled(t *testing.T) {
	n := newNode(t)
	for _, tt := range []struct{ listed, want []string }{
		{[]string{"0123456789", "lost+found", "abcdefabcd"}, []string{"0123456789", "abcdefabcd"}},
		{[]string{"abcdefabcd"}, []string{"abcdefabcd"}},
	} {
		if err := os.MkdirAll(n.reporter.dir, 0o755); err != nil {
			t.Fatal(err)
		}
		if err := reportdir.PutBuilds(n.reporter.dir, tt.listed); err != nil {
			t.Fatal(err)
		}
		n.settle()
		var got []string
		for name := range n.file.Read().Labels {
			if key, isBuild := strings.CutPrefix(name, label.BuiltPrefix); isBuild {
				got = append(got, key)
			}
		}
		if slices.Sort(got); !slices.Equal(got, tt.want) {
			t.Errorf("labelled are %q, want %q", got, tt.want)
		}
	}
}
