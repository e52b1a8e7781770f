// Package build_test compiles drivers on a real node, with Debian's compiler, headers and DKMS.
package build_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/rule"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const (
	// patience is for an emulated compiler.
	patience = 10 * time.Minute
	// server is in the guest, until that reboots.
	server = lab.ServiceIP + ":8080"
	served = "/srv"
)

func TestMain(m *testing.M) { lab.Main(m) }

// node is the guest, with hwrules, the builder and the headers installed. Its methods end the test on an error.
type node struct {
	*guest.Guest
	t testing.TB
}

var (
	installOnce sync.Once
	installErr  error
)

func installed(t testing.TB) node {
	t.Helper()
	n := node{guest.SharedOS(t, guest.Debian13), t}
	installOnce.Do(func() {
		ctx := context.Background()
		installErr = errors.Join(
			n.ImportBuilder(ctx), n.InstallHeaders(ctx, n.OS), install.Hwrules(ctx, n.Guest),
			n.CopyIn(ctx, "testdata", "/src"), n.CopyIn(ctx, lab.Root(".tools/builder/debs"), served),
		)
		if installErr == nil {
			n.exec("tar", "-czf", served+"/hwdemo-1.0.tar.gz", "-C", "/src", "hwdemo-1.0")
			n.exec("busybox", "httpd", "-p", server, "-h", served)
		}
	})
	lab.Check(t, installErr)
	return n
}

func (n node) exec(argv ...string) string {
	n.t.Helper()
	out, err := n.Exec(context.Background(), argv...)
	lab.Check(n.t, err)
	return out
}

// source pins the one served file that fits a pattern.
func (n node) source(pattern string) rule.BuildSource {
	n.t.Helper()
	sum, file, _ := strings.Cut(n.exec("find", served, "-name", pattern, "-exec", "sha256sum", "{}", "+"), "  ")
	return rule.BuildSource{URL: "http://" + server + strings.TrimPrefix(file, served), SHA256: sum}
}

// demo builds the module in testdata. Its patch puts a C expression in place of the edition's text.
func (n node) demo(edition string) rule.Driver {
	return rule.Driver{
		Modules: []rule.Module{{Name: "hwdemo", Parameters: map[string]string{"level": "7"}}},
		Build: &rule.Build{
			Image: guest.BuilderImage, Source: n.source("hwdemo-*"), Directory: "src",
			Patches: []string{"--- a/src/hwdemo.c\n+++ b/src/hwdemo.c\n@@ -7 +7 @@\n-static char *edition = \"plain\";\n+static char *edition = " + edition + ";\n"},
		},
	}
}

// put writes a rule with this driver. One that does not match unloads its modules and leaves.
func (n node) put(name string, driver rule.Driver, matches bool) {
	n.t.Helper()
	n.putDocument("Rule", name, rule.Spec{When: fmt.Sprint(matches), Driver: &driver, Rollout: rule.Rollout{Unload: true}})
}

func (n node) putDocument(kind, name string, content any) {
	n.t.Helper()
	spec, err := json.Marshal(content)
	lab.Check(n.t, err)
	document := fmt.Sprintf(`{"apiVersion": "hwrules.io/v1alpha1", "kind": %q, "metadata": {"name": %q}, "spec": %s}`, kind, name, spec)
	configMap := applycorev1.ConfigMap(name, install.Namespace).WithLabels(map[string]string{label.Rules: "true"}).WithData(map[string]string{"rule.yaml": document})
	_, err = n.Client.CoreV1().ConfigMaps(install.Namespace).Apply(context.Background(), configMap, metav1.ApplyOptions{FieldManager: "test"})
	lab.Check(n.t, err)
}

func (n node) await(check func() error) {
	n.t.Helper()
	lab.Eventually(n.t, patience, check)
}

// awaitReady waits until a rule is ready with a module that has a parameter's value. It gives up when the rule fails.
func (n node) awaitReady(name, parameter, want string) {
	n.t.Helper()
	n.await(func() error {
		if n.RuleIs(name, state.BuildFailed)() == nil || n.RuleIs(name, state.ApplyFailed)() == nil {
			n.t.Fatalf("the rule has failed: %v", n.RuleIs(name, state.Verified)())
		}
		if got, err := n.ReadFile(context.Background(), "/sys/module/"+parameter); err != nil || got != want {
			return fmt.Errorf("%s is %q (%w), and %w", parameter, got, err, n.RuleIs(name, "none")())
		}
		return n.RuleIs(name, state.Verified)()
	})
}

func (n node) remove(name string, driver rule.Driver) {
	n.t.Helper()
	n.put(name, driver, false)
	n.await(func() error {
		if object, err := n.Node(context.Background()); err != nil || strings.Contains(object.Annotations[label.StateAnnotation], `"`+name+`"`) {
			return errors.Join(err, fmt.Errorf("rule %s is still on the node", name))
		}
		return nil
	})
}

// watchForTaint returns a function that says whether the node has been tainted since.
func (n node) watchForTaint() func() bool {
	n.t.Helper()
	watcher, err := n.Client.CoreV1().Nodes().Watch(context.Background(), metav1.ListOptions{})
	lab.Check(n.t, err)
	result := make(chan bool)
	go func() {
		tainted := false
		for event := range watcher.ResultChan() {
			if object, ok := event.Object.(*corev1.Node); ok {
				tainted = tainted || rollout.Tainted(object)
			}
		}
		result <- tainted
	}()
	return func() bool {
		watcher.Stop()
		return <-result
	}
}

// keptBuilds tells each kept build's module by its inode, which a second build would change.
func (n node) keptBuilds() string {
	return n.exec("find", "/var/lib/hwrules/builds", "-name", "*.ko", "-exec", "stat", "-c", "%i %n", "{}", "+")
}

// download copies a file out of the guest, and returns where it is.
func (n node) download(file string) string {
	n.t.Helper()
	data, err := base64.StdEncoding.DecodeString(n.exec("base64", file))
	lab.Check(n.t, err)
	local := filepath.Join(n.t.TempDir(), filepath.Base(file))
	lab.Check(n.t, os.WriteFile(local, data, 0o644))
	return local
}
