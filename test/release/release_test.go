// Package release_test runs `make release` against a registry of its own, and installs hwrules on a real node from what that gives.
package release_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const (
	version  = "v1.2.3-lab.1"
	patience = 5 * time.Minute
)

func TestMain(m *testing.M) { lab.Main(m) }

func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	output, err := lab.Output(cmd)
	lab.Check(t, err)
	return output
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestReleaseSaysWhatItLacks(t *testing.T) {
	for variables, says := range map[string]string{"VERSION=v1.0.0": "REGISTRY is missing", "REGISTRY=localhost:1 VERSION=1.0": "expected one like VERSION=v0.2.0"} {
		_, err := lab.Output(exec.Command("make", append([]string{"-C", lab.Root(), "release"}, strings.Fields(variables)...)...))
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s gave %v, want %q", variables, err, says)
		}
	}
}

func TestAReleaseInstalls(t *testing.T) {
	lab.Check(t, lab.Installed("kubernetes"))
	port := install.Registry(t)
	repository, dist := "localhost:"+port+"/team", t.TempDir()
	run(t, lab.Root(), "make", "release", "REGISTRY="+repository, "VERSION="+version, "PLAIN_HTTP=1", "OUT="+dist)

	image := pushedImage(t, repository+"/hwrules:"+version)
	expect(t, "files that are summed", strings.Count(run(t, dist, "sha256sum", "--check", "hwrules_"+version+"_checksums.txt"), ": OK"), 5)
	run(t, dist, "tar", "-xzf", "hwrules_"+version+"_linux_amd64.tar.gz")
	expect(t, "the command line", run(t, dist, "./hwrules", "version"), "hwrules "+version+"\nimage "+image+"\n")
	manifests, err := os.ReadFile(filepath.Join(dist, "install.yaml"))
	lab.Check(t, err)
	expect(t, "images in install.yaml", regexp.MustCompile(`localhost:[^\s"]+`).FindAllString(string(manifests), -1), slices.Repeat([]string{image}, 3))

	g := guest.Shared(t)
	lab.Check(t, errors.Join(install.ImportWholeNFD(t.Context(), g), g.Forward(t.Context(), port)))
	kubectl := func(args ...string) string {
		output, err := g.Kubectl(args...)
		lab.Check(t, err)
		return output
	}
	loadsAModule := func(module string) {
		lab.Check(t, g.PutRules(t.Context(), "hwrules", "rules", docs.Rule(module, "nodeSelector: {}", fmt.Sprintf("driver: {modules: [{name: %s}]}", module))))
		lab.Eventually(t, patience, g.RuleIs(module, state.Verified))
		lab.Eventually(t, patience, g.NodeLabel(g.Name, label.Scanned, "true"))
		images := strings.Fields(kubectl("get", "pods", "-n", "hwrules", "-l", "app.kubernetes.io/name!=nfd", "-o", "jsonpath={.items[*].spec['initContainers','containers'][*].image}"))
		expect(t, "images that run", slices.Compact(images), []string{image})
		run(t, dist, "./hwrules", "uninstall", "--kubeconfig", g.Kubeconfig)
	}
	helm := func(args ...string) {
		_, err := g.Helm(append(args, "-n", "hwrules", "--wait")...)
		lab.Check(t, err)
	}

	// One command, in a cluster that has neither NFD nor the namespace.
	helm("install", "hwrules", "oci://"+repository+"/charts/hwrules", "--version", version[1:], "--plain-http", "--create-namespace",
		"--set", "nfd.enabled=true,shippedRules={fuse}", "--values", install.SlowNFDValues)
	expect(t, "Pod Security", kubectl("get", "namespace", "hwrules", "-o", `jsonpath={.metadata.labels.pod-security\.kubernetes\.io/enforce}`), "privileged")
	lab.Eventually(t, patience, g.NodeLabel(g.Name, label.ReadyPrefix+"fuse", "true"))
	loadsAModule("cdc-acm")
	helm("uninstall", "hwrules")
	kubectl("delete", "namespace", "hwrules")
	lab.Check(t, g.NodeLabel(g.Name, label.Scanned, "true")())

	lab.Check(t, install.NFDAlone(t.Context(), g))
	kubectl("apply", "-f", filepath.Join(dist, "install.yaml"))
	loadsAModule("brd")
}

// pushedImage returns the tag with its digest, once it has seen both architectures there.
func pushedImage(t *testing.T, tag string) string {
	reference, err := name.ParseReference(tag)
	lab.Check(t, err)
	index, err := remote.Index(reference)
	lab.Check(t, err)
	manifest, err := index.IndexManifest()
	lab.Check(t, err)
	var platforms []string
	for _, entry := range manifest.Manifests {
		platforms = append(platforms, entry.Platform.String())
	}
	expect(t, "platforms", platforms, []string{"linux/amd64", "linux/arm64"})
	digest, err := index.Digest()
	lab.Check(t, err)
	return tag + "@" + digest.String()
}
