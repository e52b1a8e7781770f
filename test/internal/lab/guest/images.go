package guest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/hwrules/hwrules/internal/release/image"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// Images in the guest. Nothing can be pulled, so avoid the tag "latest".
const (
	// BusyboxImage has a shell, and by default sleeps until it is told to stop.
	BusyboxImage = "lab.test/busybox:1"
	// PauseImage is the same image, under the name in containerd's configuration.
	PauseImage = "lab.test/pause:1"

	// HwrulesImage is there after ImportHwrules.
	HwrulesImage      = HwrulesRepository + ":" + HwrulesTag
	HwrulesRepository = "lab.test/hwrules"
	HwrulesTag        = "v0.0.0-lab"
)

var searchPath = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}

// Import builds an image and gives it to containerd.
func (g *Guest) Import(ctx context.Context, reference string, spec image.Spec) error {
	spec.Uncompressed = true
	var tarball bytes.Buffer
	if err := spec.Write(&tarball, reference); err != nil {
		return err
	}
	argv := []string{"ctr", "--namespace=k8s.io", "images", "import"}
	if g.OS == Containerd2 {
		// This was the default until then. The transfer service sends many small messages, which an emulator is slow at.
		argv = append(argv, "--local")
	}
	_, err := g.ExecInput(ctx, &tarball, append(argv, "-")...)
	return err
}

// Tag gives an image a further name, which is enough to stand for an upgrade.
func (g *Guest) Tag(ctx context.Context, existing, reference string) error {
	_, err := g.Exec(ctx, "ctr", "--namespace=k8s.io", "images", "tag", "--force", existing, reference)
	return err
}

// Busybox describes BusyboxImage, for tests to add files to.
func Busybox() (image.Spec, error) {
	applets, err := busyboxApplets()
	spec := image.Spec{
		Config: v1.Config{Env: searchPath, Cmd: []string{"/bin/pause"}},
		Files: []image.File{
			{Path: "/bin/busybox", Source: busybox},
			{Path: "/bin/pause", Source: lab.Root("test/internal/lab/guest/pause")},
		},
	}
	for _, applet := range applets {
		spec.Files = append(spec.Files, image.File{Path: applet, Link: "/bin/busybox"})
	}
	return spec, err
}

func (g *Guest) importBaseImages(ctx context.Context) error {
	spec, err := Busybox()
	if err != nil {
		return err
	}
	// containerd may still be starting.
	if err := lab.Poll(ctx, bootTimeout, func() error { return g.Import(ctx, BusyboxImage, spec) }); err != nil {
		return err
	}
	return g.Tag(ctx, BusyboxImage, PauseImage)
}

// ImportHwrules builds hwrules' image from the working tree, as HwrulesImage.
func (g *Guest) ImportHwrules(ctx context.Context) error {
	dir := g.file("hwrules")
	// Without -trimpath, unlike a release, so as to share the tests' build cache.
	cmd := exec.CommandContext(ctx, "go", "build", image.LinkerFlags(HwrulesTag), "-o", dir+"/")
	for _, program := range image.Programs {
		cmd.Args = append(cmd.Args, "./cmd/"+program)
	}
	cmd.Dir, cmd.Env = lab.Root(), append(os.Environ(), "CGO_ENABLED=0")
	if _, err := lab.Output(cmd); err != nil {
		return err
	}
	return g.Import(ctx, HwrulesImage, image.Hwrules(dir, "amd64", HwrulesTag))
}

// ImportNFD imports an image under the name that NFD's own manifests use. It holds
// nfd-worker alone: nfd-master is much quicker outside the guest, with StartNFDMaster.
func (g *Guest) ImportNFD(ctx context.Context) error {
	manifest, err := os.ReadFile(lab.NFDDeployment("base/worker-daemonset/worker-daemonset.yaml"))
	if err != nil {
		return err
	}
	var worker appsv1.DaemonSet
	if err := yaml.Unmarshal(manifest, &worker); err != nil {
		return fmt.Errorf("reading NFD's worker DaemonSet: %w", err)
	}
	return g.Import(ctx, worker.Spec.Template.Spec.Containers[0].Image, image.Spec{
		Config: v1.Config{Env: searchPath, User: "65534:65534"},
		Files:  []image.File{{Path: "/usr/bin/nfd-worker", Source: lab.Tool("nfd-worker")}},
	})
}

// Forward makes a port of the lab's loopback appear on the guest's, where containerd pulls from a registry without TLS.
func (g *Guest) Forward(ctx context.Context, port string) error {
	_, err := g.Exec(ctx, "sh", "-c", `busybox nc -ll -p "$0" -e busybox nc "$1" "$0" </dev/null >/dev/null 2>&1 &`, port, hostIP)
	return err
}
