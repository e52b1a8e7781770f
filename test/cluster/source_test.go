package cluster_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/source/featurefile"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// sourceRig is hwrules-source on a generated tree. SIGHUP stands in for the kernel's uevents.
type sourceRig struct {
	*lab.Process
	tree   *sysfstest.Tree
	file   featurefile.File
	health string
}

func startSourceRig(t *testing.T, c *lab.Cluster, featuresDir string, devices ...sysfs.Device) *sourceRig {
	tree, err := sysfstest.New(t.TempDir(), devices...)
	lab.Check(t, err)
	address := lab.Loopback(lab.FreePort())
	p, err := c.RunBinary("hwrules-source", "--sysfs", tree.Root, "--features-dir", featuresDir, "--health-addr", address)
	lab.Check(t, err)
	t.Cleanup(p.Kill)
	p.Ready = lab.HTTPReady("http://" + address + "/readyz")
	lab.Eventually(t, 30*time.Second, p.Ready)
	return &sourceRig{p, tree, featurefile.File{Dir: featuresDir}, "http://" + address}
}

func (r *sourceRig) changed(t *testing.T, err error) {
	t.Helper()
	lab.Check(t, errors.Join(err, r.Signal(syscall.SIGHUP)))
}

func (r *sourceRig) wrote(name string) func() error {
	return func() error {
		if r.file.Read().Labels[label.DevicePrefix+name] != "true" {
			return errors.New("the feature file lacks " + name)
		}
		return nil
	}
}

func TestSourceThroughNFD(t *testing.T) {
	const node, coral = "source", label.DevicePrefix + "coral-usb"
	cold, warm := sysfstest.USB("1-1", "1a6e", "089a"), sysfstest.USB("2-1", "18d1", "9302")
	c := lab.New(t, lab.Options{})
	lab.Check(t, c.AddNode(t.Context(), node, nil))
	_, err := c.StartNFDMaster(t.Context())
	lab.Check(t, err)
	worker, err := c.StartNFDWorker(node)
	lab.Check(t, err)
	source := startSourceRig(t, c, worker.FeaturesDir, cold)
	lab.Eventually(t, 30*time.Second, c.NodeLabel(node, coral, "true"))

	t.Run("a Coral that re-enumerates never loses its label", func(t *testing.T) {
		// A watch sees every version of the node, which polling could miss.
		watch, err := c.Client.CoreV1().Nodes().Watch(t.Context(), metav1.ListOptions{})
		lab.Check(t, err)
		defer watch.Stop()
		source.changed(t, source.tree.Unplug(cold))
		time.Sleep(2 * time.Second)
		lab.Check(t, source.Restart())
		time.Sleep(time.Second)
		source.changed(t, source.tree.Plug(warm))
		time.AfterFunc(8*time.Second, watch.Stop)
		versions := 0
		for event := range watch.ResultChan() {
			if n, ok := event.Object.(*corev1.Node); ok {
				if versions++; n.Labels[coral] != "true" || n.Labels[coral+".count"] != "1" {
					t.Fatalf("the node had the labels %v", n.Labels)
				}
			}
		}
		if versions == 0 {
			t.Error("the watch saw nothing")
		}
	})

	t.Run("two changes within a second both arrive", func(t *testing.T) {
		start := time.Now()
		source.changed(t, source.tree.Plug(sysfstest.USB("1-2", "1cf1", "0030")))
		lab.Eventually(t, time.Second, source.wrote("conbee"))
		source.changed(t, source.tree.Plug(sysfstest.USB("1-3", "051d", "0002")))
		lab.Eventually(t, 5*time.Second-time.Since(start), func() error {
			return errors.Join(c.NodeLabel(node, label.DevicePrefix+"conbee", "true")(), c.NodeLabel(node, label.DevicePrefix+"ups", "true")())
		})
		t.Logf("both took %s", time.Since(start))
	})

	t.Run("unplugging removes the label and leaves the node scanned", func(t *testing.T) {
		source.changed(t, source.tree.Unplug(warm))
		lab.Eventually(t, 15*time.Second, c.NodeLabel(node, coral, ""))
		lab.Check(t, c.NodeLabel(node, label.Scanned, "true")())
	})
}

func TestSourceOutlivesAFullOrReadOnlyDisk(t *testing.T) {
	remount := func(dir string, flags uintptr) error { return syscall.Mount("", dir, "", syscall.MS_REMOUNT|flags, "") }
	for name, fault := range map[string]struct{ begin, end func(dir string) error }{
		"read-only": {
			func(dir string) error { return remount(dir, syscall.MS_RDONLY) },
			func(dir string) error { return remount(dir, 0) },
		},
		"full": {
			func(dir string) error {
				if err := os.WriteFile(filepath.Join(dir, ".filler"), make([]byte, 1<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
					return errors.Join(errors.New("the disk did not fill"), err)
				}
				return nil
			},
			func(dir string) error { return os.Remove(filepath.Join(dir, ".filler")) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			// The suite has a mount namespace of its own.
			dir := t.TempDir()
			lab.Check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=256k"))
			t.Cleanup(func() { lab.Check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
			source := startSourceRig(t, lab.Shared(t), dir, sysfstest.USB("1-1", "051d", "0002"))

			lab.Check(t, fault.begin(dir))
			source.changed(t, source.tree.Plug(sysfstest.USB("1-2", "1cf1", "0030")))
			lab.Eventually(t, 10*time.Second, func() error {
				if source.Ready() == nil {
					return errors.New("the source still says that it is ready")
				}
				return nil
			})
			lab.Check(t, errors.Join(lab.HTTPReady(source.health+"/healthz")(), source.wrote("ups")()))

			lab.Check(t, fault.end(dir))
			lab.Eventually(t, 10*time.Second, func() error { return errors.Join(source.wrote("conbee")(), source.Ready()) })
		})
	}
}
