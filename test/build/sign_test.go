package build_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hwrules/hwrules/internal/node/bundle"
	"github.com/hwrules/hwrules/internal/node/bundle/bundletest"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/rule"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// keyDir is where the guest has the signing key, for sign-file.
const keyDir = "/root/key"

func signAndRevert(n node) {
	dir := n.t.TempDir()
	key, certificate := bundletest.NewKey(n.t, dir)
	_, err := n.Kubectl("create", "secret", "tls", "mok", "-n", install.Namespace, "--key", key, "--cert", certificate)
	lab.Check(n.t, errors.Join(err, n.CopyIn(n.t.Context(), dir, keyDir)))

	signed := n.demo(`"signed"`)
	signed.Build.Sign = &rule.BuildSigning{Secret: "mok"}
	// The build fails if its scripts can find the key or a token, or can write to the host.
	n.exec("cp", keyDir+"/tls.key", "/usr/local/tls.key")
	signed.Build.Setup = []string{
		`test -z "$(find / -path /proc -prune -o -path /sys -prune -o -path '/host/usr/src' -prune -o -name tls.key -print -o -name token -print)" && ! touch /host/usr/src/new`,
	}
	n.put("demo", signed, true)
	n.awaitReady("demo", edition, "signed")
	n.expectSignedAsBySignFile(n.keptModule("signed"), certificate)

	kept := n.keptBuilds()
	n.put("demo", n.demo(`"patched"`), true)
	n.awaitReady("demo", edition, "patched")
	if now := n.keptBuilds(); now != kept {
		n.t.Errorf("the kept builds went from\n%s\nto\n%s", kept, now)
	}
}

// keptModule returns the path in the guest of an edition's build for the running kernel.
func (n node) keptModule(edition string) string {
	return n.exec("find", "/var/lib/hwrules/builds", "-path", "*/"+n.Kernel+"/*/hwdemo.ko", "-exec", "grep", "-lw", edition, "{}", "+")
}

// expectSignedAsBySignFile takes a module in the guest.
func (n node) expectSignedAsBySignFile(file, certificate string) {
	n.t.Helper()
	ours := n.read(file)
	lab.Check(n.t, bundletest.Verify(n.t, ours, certificate))

	unsigned, _ := bundle.SplitSignature(ours)
	lab.Check(n.t, n.WriteFile(n.t.Context(), "/tmp/reference.ko", string(unsigned)))
	n.exec("/usr/src/linux-headers-"+n.Kernel+"/scripts/sign-file", "sha256", keyDir+"/tls.key", keyDir+"/tls.crt", "/tmp/reference.ko")
	if theirs := n.read("/tmp/reference.ko"); !bytes.Equal(ours, theirs) {
		n.t.Errorf("the module ends in\n%x\nand sign-file's in\n%x", ours[len(unsigned):], theirs[len(unsigned):])
	}
}

func (n node) read(file string) []byte {
	n.t.Helper()
	data, err := os.ReadFile(n.download(file))
	lab.Check(n.t, err)
	return data
}

// pack makes a driver image of an edition's kept build with the command line, and imports it.
func (n node) pack(edition, reference string, flags ...string) rule.Driver {
	n.t.Helper()
	cli, err := lab.Binary("hwrules")
	lab.Check(n.t, err)
	tarball := filepath.Join(n.t.TempDir(), "image.tar")
	args := []string{"pack", filepath.Dir(n.download(n.keptModule(edition))), "--kernel", n.Kernel, "--image", reference, "--tarball", tarball}
	_, err = lab.Output(exec.Command(cli, append(args, flags...)...))
	lab.Check(n.t, err)
	packed, err := os.ReadFile(tarball)
	lab.Check(n.t, err)
	_, err = n.ExecInput(n.t.Context(), bytes.NewReader(packed), "ctr", "--namespace=k8s.io", "images", "import", "-")
	lab.Check(n.t, err)
	return rule.Driver{Modules: n.demo("").Modules, KernelMappings: []rule.KernelMapping{{Literal: n.Kernel, Image: reference}}}
}

func enforceSignatures(n node) {
	const reference = "lab.test/packed:1"
	certificate := n.download(keyDir + "/tls.crt")
	packed := n.pack("patched", reference, "--sign-key", n.download(keyDir+"/tls.key"), "--sign-cert", certificate)
	n.exec("mkdir", "/tmp/packed")
	n.exec("ctr", "--namespace=k8s.io", "images", "mount", reference, "/tmp/packed")
	module := "/tmp/packed/opt/lib/modules/" + n.Kernel + "/extra/hwdemo.ko"
	n.expectSignedAsBySignFile(module, certificate)

	n.remove("demo", n.demo(`"patched"`))
	n.put("packed", packed, true)
	n.awaitReady("packed", edition, "patched")
	n.remove("packed", packed)

	// This lasts until the guest reboots.
	lab.Check(n.t, n.WriteFile(n.t.Context(), "/sys/module/module/parameters/sig_enforce", "1"))
	signed := n.demo(`"signed"`)
	signed.Build.Sign = &rule.BuildSigning{Secret: "mok"}
	n.put("demo", signed, true)
	n.await(n.RuleIs("demo", state.BuildFailed, "does not trust the key in Secret mok"))
	n.remove("demo", signed)

	n.put("packed", packed, true)
	n.await(n.RuleIs("packed", state.ApplyFailed, "does not trust", "enrol"))
	// hwrules has not asked the kernel, which says this only of a signature that it could parse.
	_, _ = n.Exec(n.t.Context(), "insmod", module)
	if log := n.exec("dmesg"); !strings.Contains(log, "Loading of module with unavailable key is rejected") {
		n.t.Errorf("the kernel refused it for another reason:\n%s", lab.Tail(log, 5))
	}
}
