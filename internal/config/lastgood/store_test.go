package lastgood

import (
	"encoding/base64"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// Clusters hold this format. If the test fails, read the old format as well; do not change the fixture.
func TestTheStoredFormatIsPinned(t *testing.T) {
	kept := files{"configmap/rules/a.yaml": ruleAt("a", 1, ""), "new.yaml": broken}
	h := start(t).save(files{"configmap/rules/a.yaml": ruleAt("a", 1, "") + ruleAt("b", 1, ""), "old.yaml": ruleAt("c", 1, "")}).save(kept)
	fixture, err := os.ReadFile("testdata/state-v1.txt")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(fixture), string(h.state.plain())); diff != "" {
		t.Error(diff)
	}
	if h.state, err = Unmarshal(compress(fixture)); err != nil {
		t.Fatal(err)
	}
	h.wait(grace-time.Second).want("a.v1 b.v1 c.v1", "invalid YAML", "may have moved")
	h.wait(time.Second).want("a.v1 c.v1", "invalid YAML", "may have moved")
}

func TestDamagedStatesAreRefused(t *testing.T) {
	good := start(t).save(files{"f": ruleAt("a", 1, "")}).state.Marshal()
	for want, stored := range map[string][]byte{
		"invalid header":   []byte("not a gzip stream"),
		"unexpected EOF":   good[:len(good)-1],
		"is version 2":     compress([]byte(`{"version":2}`)),
		"f is cut short":   compress([]byte(`{"version":1,"files":[{"name":"f","size":9}]}`)),
		"invalid YAML":     compress([]byte(`{"version":1,"files":[{"name":"f","size":1}]}` + "\n[")),
		`f lacks Rule "a"`: compress([]byte(`{"version":1,"files":[{"name":"f","deleted":[{"kind":"Rule","name":"a"}]}]}`)),
	} {
		if _, err := Unmarshal(stored); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTheFileThatWouldOverflowTheStoreIsRefused(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	padded := func(name string) string {
		noise := make([]byte, 500<<10)
		_, _ = random.Read(noise)
		return ruleAt(name, 1, "") + "# " + base64.StdEncoding.EncodeToString(noise)
	}
	a := padded("a")
	h := start(t).save(files{"a": a}).save(files{"a": a, "b": padded("b"), "c": ruleAt("c", 1, "")})
	h.want("a.v1 c.v1", "b:1:1: with this file, the files in force would pass 900 KiB")
}
