package cli

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/hwrules/hwrules/internal/node/apply/kmod/kmodtest"
	"github.com/hwrules/hwrules/internal/node/bundle/bundletest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func execute(args ...string) (string, error) {
	var output bytes.Buffer
	root := NewCommand()
	root.SetArgs(args)
	root.SetOut(&output)
	root.SetErr(&output)
	err := root.Execute()
	return output.String(), err
}

// startRegistry returns the address of a registry on loopback.
func startRegistry(t *testing.T) string {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func modulesFor(t *testing.T, kernel string) string {
	dir := t.TempDir()
	kmodtest.Write(t, dir+"/src/demo.ko", "vermagic="+kernel+" SMP")
	return dir
}

func filesOf(t *testing.T, image v1.Image) map[string][]byte {
	files := map[string][]byte{}
	for archive := tar.NewReader(mutate.Extract(image)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		if header.Typeflag == tar.TypeReg {
			files[header.Name], err = io.ReadAll(archive)
			must(t, err)
		}
	}
}

func TestPackPushesASignedDriverImage(t *testing.T) {
	reference, firmware := startRegistry(t)+"/demo:6.1.0", t.TempDir()
	must(t, os.WriteFile(firmware+"/fw.bin", []byte("code"), 0o644))
	key, certificate := bundletest.NewKey(t, t.TempDir())
	_, err := execute("pack", modulesFor(t, "6.1.0"), "--kernel", "6.1.0", "--image", reference, "--push",
		"--firmware", firmware, "--sign-key", key, "--sign-cert", certificate)
	must(t, err)

	parsed, err := name.ParseReference(reference)
	must(t, err)
	pushed, err := remote.Image(parsed)
	must(t, err)
	files := filesOf(t, pushed)
	const dir = "opt/lib/modules/6.1.0/"
	if diff := cmp.Diff([]string{"firmware/fw.bin", dir + "extra/demo.ko", dir + "modules.alias", dir + "modules.softdep"}, slices.Sorted(maps.Keys(files))); diff != "" {
		t.Error(diff)
	}
	must(t, bundletest.Verify(t, files[dir+"extra/demo.ko"], certificate))
}

func TestPackWritesATarballOnlyForTheRightKernel(t *testing.T) {
	dir, file := modulesFor(t, "6.1.0"), filepath.Join(t.TempDir(), "demo.tar")
	_, err := execute("pack", dir, "--kernel", "6.2.0", "--image", "demo:1", "--tarball", file)
	if _, absent := os.Stat(file); err == nil || !strings.Contains(err.Error(), "src/demo.ko was built for kernel 6.1.0, not 6.2.0") || absent == nil {
		t.Fatalf("for another kernel: %v", err)
	}

	_, err = execute("pack", dir, "--kernel", "6.1.0", "--image", "demo:1", "--tarball", file)
	must(t, err)
	written, err := tarball.ImageFromPath(file, nil)
	must(t, err)
	module, err := os.ReadFile(dir + "/src/demo.ko")
	must(t, err)
	if !bytes.Equal(filesOf(t, written)["opt/lib/modules/6.1.0/extra/demo.ko"], module) {
		t.Error("the image does not have the module as it was")
	}
}

func TestPlanChecksEachNodesDriverImage(t *testing.T) {
	repository, dir := startRegistry(t)+"/demo", t.TempDir()
	_, err := execute("pack", modulesFor(t, "6.1.0"), "--kernel", "6.1.0", "--image", repository+":6.1.0", "--push")
	must(t, err)
	must(t, os.WriteFile(dir+"/rule.yaml", fmt.Appendf(nil, `{apiVersion: hwrules.io/v1alpha1, kind: Rule, metadata: {name: demo}, spec: {when: "true",
  driver: {modules: [{name: demo}], kernelMappings: [{regexp: ., image: "%s:$(KERNEL_FULL_VERSION)"}]}}}`, repository), 0o644))

	for _, tt := range []struct {
		arch, kernel, says string
		fails              bool
	}{
		{"amd64", "6.1.0", "No node would be left without a driver", false},
		{"amd64", "6.2.0", "the registry has no image " + repository + ":6.2.0", true},
		{"arm64", "6.1.0", "is for amd64, not arm64", true},
	} {
		node := fmt.Appendf(nil, "{kind: Node, metadata: {name: worker}, status: {nodeInfo: {kernelVersion: 6.1.0, architecture: %s}}}", tt.arch)
		must(t, os.WriteFile(dir+"/nodes", append([]byte("---\n"), node...), 0o644))
		output, err := execute("plan", "-f", dir+"/rule.yaml", "--nodes", dir+"/nodes", "--kernel", tt.kernel, "--check-images")
		if (err != nil) != tt.fails || !strings.Contains(output, tt.says) {
			t.Errorf("%s on %s: %v\n%s", tt.kernel, tt.arch, err, output)
		}
	}
}

func TestPackRefusesAPipeAmongTheFirmware(t *testing.T) {
	firmware := t.TempDir()
	must(t, syscall.Mkfifo(firmware+"/fw.bin", 0o644))
	_, err := execute("pack", modulesFor(t, "6.1.0"), "--kernel", "6.1.0", "--image", "demo:1", "--firmware", firmware, "--tarball", t.TempDir()+"/demo.tar")
	if err == nil || !strings.Contains(err.Error(), "fw.bin is no plain file") {
		t.Errorf("got %v", err)
	}
}
