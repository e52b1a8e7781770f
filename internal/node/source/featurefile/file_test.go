//go:build unix

package featurefile

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/hwrules/hwrules/pkg/label"
)

var (
	start  = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	labels = map[string]string{"example.com/b": "", "example.com/a": "1"}
)

func sync(t *testing.T, f File, labels map[string]string, now time.Time) bool {
	t.Helper()
	wrote, err := f.Sync(Content{Labels: labels}, now)
	if err != nil {
		t.Fatal(err)
	}
	return wrote
}

func TestFileIsAsNFDNeedsIt(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	f := File{t.TempDir()}
	sync(t, f, labels, start)
	data, _ := os.ReadFile(f.path())
	if want := comment + "# +expiry-time=2026-01-08T00:00:00Z\nexample.com/a=1\nexample.com/b=\n"; string(data) != want {
		t.Errorf("got\n%swant\n%s", data, want)
	}
	if info, err := os.Stat(f.path()); err != nil || info.Mode() != 0o644 {
		t.Errorf("stat: %v, %v", info, err)
	}
	if got := f.Read().Labels; !maps.Equal(got, labels) {
		t.Errorf("read back %v", got)
	}
}

// NFD heeds one event a second, so the first must be the finished file.
func TestFirstEventOfAWriteIsTheRename(t *testing.T) {
	f := File{t.TempDir()}
	sync(t, f, nil, start)
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = watcher.Close() }()
	if err := watcher.Add(f.Dir); err != nil {
		t.Fatal(err)
	}
	sync(t, f, labels, start)
	if event := <-watcher.Events; event.Name != f.path() || event.Op != fsnotify.Create {
		t.Errorf("first event is %v", event)
	}
}

func TestWritesOnlyWhenNeeded(t *testing.T) {
	for name, tt := range map[string]struct {
		later  time.Duration
		tamper func(path string) error
		want   bool
	}{
		"nothing changed": {later: 23 * time.Hour},
		"expiry is due":   {later: 25 * time.Hour, want: true},
		"clock set back":  {later: -48 * time.Hour, want: true},
		"deleted":         {tamper: os.Remove, want: true},
		"emptied":         {tamper: func(path string) error { return os.Truncate(path, 0) }, want: true},
		"made unreadable": {tamper: func(path string) error { return os.Chmod(path, 0o600) }, want: true},
	} {
		f := File{t.TempDir()}
		sync(t, f, labels, start)
		if tt.tamper != nil {
			if err := tt.tamper(f.path()); err != nil {
				t.Fatal(err)
			}
		}
		if got := sync(t, f, labels, start.Add(tt.later)); got != tt.want {
			t.Errorf("%s: wrote = %v", name, got)
		}
	}
}

func TestFitKeepsWhatIsPublished(t *testing.T) {
	published := map[string]string{"z.example.com/old": "true"}
	wanted := map[string]string{label.Scanned: "true", "z.example.com/old": "true"}
	for i := range 2000 {
		wanted[fmt.Sprintf("a.example.com/new-%d", i)] = strings.Repeat("v", 60)
	}
	got := Fit(wanted, published)
	if size := len(Content{Labels: got, Expiry: start}.encode()); size > MaxSize || size < MaxSize-100 {
		t.Errorf("the file takes %d bytes", size)
	}
	if got[label.Scanned] != "true" || got["z.example.com/old"] != "true" {
		t.Error("a published label was pushed out")
	}
}
