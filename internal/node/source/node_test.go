package source

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/pkg/label"
)

var (
	coldCoral = sysfstest.USB("1-1", "1a6e", "089a")
	warmCoral = sysfstest.USB("2-1", "18d1", "9302")
	widget    = sysfstest.USB("1-2", "1234", "5678")
	gpu       = sysfstest.PCI("0000:00:02.0", "8086", "46d1", "0300")
)

func deviceYAML(name, vendor string) string {
	return "apiVersion: hwrules.io/v1alpha1\nkind: Device\nmetadata: {name: " + name + "}\nspec: {match: [{usb: {vendor: " + vendor + "}}]}\n"
}

// node is a Source with a sysfs tree, real files, and a clock that the test moves.
type node struct {
	*Source
	*sysfstest.Tree
	t   *testing.T
	dir string
	now time.Time
}

func newNode(t *testing.T, devices ...sysfs.Device) *node {
	n := &node{t: t, dir: t.TempDir(), now: time.Now()}
	var err error
	n.Tree, err = sysfstest.New(n.path("sys"), devices...)
	n.must(err)
	n.Source = New(Config{
		Sysfs: n.Root, FeaturesDir: n.path("features.d"), DevicePaths: []string{n.path("devices")}, NFDConfig: n.path("nfd/nfd-worker.conf"),
		Grace: 5 * time.Second, Interval: time.Hour,
	}, slog.New(slog.NewTextHandler(t.Output(), nil)))
	return n
}

func (n *node) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) path(name string) string { return filepath.Join(n.dir, name) }

func (n *node) restart() { n.Source = New(n.cfg, n.log) }

func (n *node) write(name, content string) {
	n.t.Helper()
	n.must(os.MkdirAll(filepath.Dir(n.path(name)), 0o755))
	n.must(os.WriteFile(n.path(name), []byte(content), 0o644))
}

// block puts a file in a directory's place, which defeats root too, and returns the way back.
func (n *node) block(name string) (unblock func()) {
	n.t.Helper()
	n.must(os.Rename(n.path(name), n.path(name+".aside")))
	n.write(name, "")
	return func() {
		n.must(os.Remove(n.path(name)))
		n.must(os.Rename(n.path(name+".aside"), n.path(name)))
	}
}

// after runs a step that much later, and returns how soon the next is due.
func (n *node) after(d time.Duration) time.Duration {
	n.t.Helper()
	n.now = n.now.Add(d)
	due, err := n.step(n.now)
	n.must(err)
	return due.Sub(n.now)
}

// settle runs steps until any grace has run out.
func (n *node) settle() {
	n.after(time.Second)
	n.after(time.Minute)
}

// names lists the Devices in the file, and "scanned".
func (n *node) names() string {
	var names []string
	for key := range n.file.Read().Labels {
		if name, ok := strings.CutPrefix(key, label.DevicePrefix); ok && !strings.Contains(name, ".") {
			names = append(names, name)
		} else if key == label.Scanned {
			names = append(names, "scanned")
		} else if strings.HasPrefix(key, label.USBPrefix) || strings.HasPrefix(key, label.WorkingPrefix) || key == label.ScannedWith {
			continue
		} else if !ok || match.CheckLabel(key, "") != nil {
			n.t.Errorf("the file has the key %q", key)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (n *node) expect(want string) {
	n.t.Helper()
	if got := n.names(); got != want {
		n.t.Fatalf("the file has %q, want %q", got, want)
	}
}

func (n *node) expectHealth(check func() (bool, []string), want bool, problem string) {
	n.t.Helper()
	ok, problems := check()
	if ok != want || !strings.Contains(strings.Join(problems, "\n"), problem) || problem == "" && len(problems) > 0 {
		n.t.Fatalf("health is %v %q, want %v with %q", ok, problems, want, problem)
	}
}
