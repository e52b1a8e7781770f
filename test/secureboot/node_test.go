// Package secureboot_test loads modules on a node that has booted through OVMF, shim and GRUB with Secure Boot on.
package secureboot_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/bundle"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// patience is far beyond what any step takes, because the emulator shares its cores.
const patience = 8 * time.Minute

func TestMain(m *testing.M) { lab.Main(m) }

// node is the guest, with hwrules installed. Its methods end the test on an error.
type node struct {
	*guest.Guest
	t *testing.T
}

func (n node) step(name string, do func(node)) {
	n.t.Helper()
	if !n.t.Run(name, func(t *testing.T) { do(node{n.Guest, t}) }) {
		n.t.FailNow()
	}
}

func (n node) exec(argv ...string) string {
	n.t.Helper()
	out, err := n.Exec(n.t.Context(), argv...)
	lab.Check(n.t, err)
	return out
}

func (n node) await(check func() error) {
	n.t.Helper()
	lab.Eventually(n.t, patience, check)
}

func (n node) read(file string) []byte {
	n.t.Helper()
	data, err := os.ReadFile(file)
	lab.Check(n.t, err)
	return data
}

var manualsKeyCommand = regexp.MustCompile("(?s)openssl req .*?mok.der")

// newKey runs the manual's command, and returns the directory with mok.key and mok.der.
func (n node) newKey() string {
	n.t.Helper()
	cmd := exec.Command("sh", "-c", string(manualsKeyCommand.Find(n.read(lab.Root("docs/build.md")))))
	cmd.Dir = n.t.TempDir()
	_, err := lab.Output(cmd)
	lab.Check(n.t, err)
	return cmd.Dir
}

// module returns one of Debian's that the guest lacks, with Debian's signature and without.
func (n node) module(name string) (signed, unsigned []byte) {
	n.t.Helper()
	files, err := n.ModuleFiles(name)
	lab.Check(n.t, err)
	file, err := kmod.Parse(files[0], n.read(files[0]))
	lab.Check(n.t, err)
	unsigned, _ = bundle.SplitSignature(file.Data)
	return file.Data, unsigned
}

// pack gives the guest a driver image of a module, signed with the key in keyDir unless that is "".
func (n node) pack(image string, module []byte, keyDir string) {
	n.t.Helper()
	cli, err := lab.Binary("hwrules")
	lab.Check(n.t, err)
	dir, tarball := n.t.TempDir(), filepath.Join(n.t.TempDir(), "image.tar")
	lab.Check(n.t, os.WriteFile(filepath.Join(dir, "module.ko"), module, 0o644))
	cmd := exec.Command(cli, "pack", dir, "--kernel", n.Kernel, "--image", image, "--tarball", tarball)
	if cmd.Dir = keyDir; keyDir != "" {
		cmd.Args = append(cmd.Args, "--sign-key", "mok.key", "--sign-cert", "mok.der")
	}
	_, err = lab.Output(cmd)
	lab.Check(n.t, err)
	_, err = n.ExecInput(n.t.Context(), bytes.NewReader(n.read(tarball)), "ctr", "--namespace=k8s.io", "images", "import", "-")
	lab.Check(n.t, err)
}

// put writes a rule that loads the module of its own name from an image.
func (n node) put(name, image string) {
	n.t.Helper()
	document := fmt.Sprintf(`{apiVersion: hwrules.io/v1alpha1, kind: Rule, metadata: {name: %s}, spec: {when: "true",
  driver: {modules: [{name: %[1]s}], kernelMappings: [{regexp: '.', image: %q}]}, rollout: {drain: All}}}`, name, image)
	configMap := applycorev1.ConfigMap(name, install.Namespace).WithLabels(map[string]string{label.Rules: "true"}).WithData(map[string]string{"rule.yaml": document})
	_, err := n.Client.CoreV1().ConfigMaps(install.Namespace).Apply(n.t.Context(), configMap, metav1.ApplyOptions{FieldManager: "test"})
	lab.Check(n.t, err)
}

// undisturbed fails the test if, during do, the node is tainted or a module is reloaded.
func (n node) undisturbed(module string, do func()) {
	n.t.Helper()
	load := func() string { return n.exec("stat", "-c", "%i", "/sys/module/"+module) }
	before := load()
	watcher, err := n.Client.CoreV1().Nodes().Watch(n.t.Context(), metav1.ListOptions{})
	lab.Check(n.t, err)
	result := make(chan bool, 1)
	go func() {
		tainted := false
		for event := range watcher.ResultChan() {
			object, ok := event.Object.(*corev1.Node)
			tainted = tainted || (ok && rollout.Tainted(object))
		}
		result <- tainted
	}()
	do()
	watcher.Stop()
	if after, tainted := load(), <-result; after != before || tainted {
		n.t.Errorf("the load of %s went from %s to %s, and the node was tainted: %t", module, before, after, tainted)
	}
}
