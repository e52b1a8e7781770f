package secureboot_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// TestASignedDriver is one story, because each boot takes minutes.
func TestASignedDriver(t *testing.T) {
	n := node{guest.SharedOS(t, guest.SecureBoot), t}
	lab.Check(t, install.Hwrules(t.Context(), n.Guest))
	if got := n.exec("mokutil", "--sb-state"); got != "SecureBoot enabled" {
		t.Fatal(got)
	}
	n.await(n.NodeLabel(n.Name, label.SignedModules, "true"))
	debians, unsigned := n.module("eql")
	key := n.newKey()

	n.step("a module that Debian has signed loads", func(n node) {
		n.pack("lab.test/eql:debian", debians, "")
		n.put("eql", "lab.test/eql:debian")
		n.awaitLoadedFrom("eql", "lab.test/eql:debian")
	})
	n.step("an edit to an unsigned module, or to an unknown key, drains nothing", func(n node) {
		n.pack("lab.test/eql:unsigned", unsigned, "")
		n.pack("lab.test/eql:ours", unsigned, key)
		n.undisturbed("eql", func() {
			n.put("eql", "lab.test/eql:unsigned")
			n.await(n.RuleIs("eql", state.Unsuitable, "module eql is not signed", "--sign-key"))
			n.put("eql", "lab.test/eql:ours")
			n.await(n.RuleIs("eql", state.Unsuitable, "does not trust", "Our kernel modules", "mokutil --import"))
		})
		n.expectTheKernelToRefuse("lab.test/eql:unsigned")
		n.expectTheKernelToRefuse("lab.test/eql:ours")
	})
	n.step("once the key is enrolled, the signed module loads", func(n node) {
		n.enrol(key)
		n.awaitLoadedFrom("eql", "lab.test/eql:ours")
	})
	n.step("another key of the same name is refused, by a new rule's own pod too", func(n node) {
		other := n.newKey()
		_, nlmon := n.module("nlmon")
		n.pack("lab.test/eql:other", unsigned, other)
		n.pack("lab.test/nlmon:other", nlmon, other)
		n.undisturbed("eql", func() {
			n.put("nlmon", "lab.test/nlmon:other")
			n.await(n.RuleIs("nlmon", state.ApplyFailed, "does not trust"))
			n.put("eql", "lab.test/eql:other")
			n.await(n.RuleIs("eql", state.Unsuitable, "does not trust"))
		})
	})
	n.step("an edit passes the check with the enrolled key", func(n node) {
		n.pack("lab.test/eql:next", unsigned, key)
		n.put("eql", "lab.test/eql:next")
		n.awaitLoadedFrom("eql", "lab.test/eql:next")
	})
}

func (n node) awaitLoadedFrom(module, image string) {
	n.t.Helper()
	n.await(func() error {
		if record, err := n.ReadFile(n.t.Context(), "/run/hwrules/boot.json"); err != nil || !strings.Contains(record, `"`+image+`"`) {
			return fmt.Errorf("the records lack %s (%w), and %w", image, err, n.RuleIs(module, "none")())
		}
		if _, err := n.ReadFile(n.t.Context(), "/sys/module/"+module+"/initstate"); err != nil {
			return err
		}
		return n.RuleIs(module, state.Verified)()
	})
}

// expectTheKernelToRefuse shows that hwrules has foreseen the truth.
func (n node) expectTheKernelToRefuse(image string) {
	n.t.Helper()
	dir := n.exec("mktemp", "-d")
	n.exec("ctr", "--namespace=k8s.io", "images", "mount", image, dir)
	_, err := n.Exec(n.t.Context(), "insmod", n.exec("find", dir, "-name", "*.ko"))
	if !strings.Contains(fmt.Sprint(err), "Key was rejected by service") {
		n.t.Errorf("insmod of the module of %s: %v", image, err)
	}
}

// enrol takes the manual's second step.
func (n node) enrol(keyDir string) {
	n.t.Helper()
	const password, down, enter = "secret", "\x1b[B", "\r"
	ctx := n.t.Context()
	lab.Check(n.t, n.CopyIn(ctx, keyDir, "/root"))
	_, err := n.ExecInput(ctx, strings.NewReader(strings.Repeat(password+"\n", 2)), "mokutil", "--import", "/root/mok.der")
	lab.Check(n.t, err)
	boot, err := n.BootID(ctx)
	lab.Check(n.t, err)
	lab.Check(n.t, n.RebootAndAnswer(ctx, []guest.Prompt{
		{Text: "Press any key", Keys: " "},
		{Text: "Enroll MOK", Keys: down + enter},
		{Text: "View key 0", Keys: down + enter},
		{Text: "Enroll the key(s)?", Keys: down + enter},
		{Text: "Password", Keys: password + enter},
		{Text: "Reboot", Keys: enter},
	}...))
	lab.Check(n.t, n.WaitForBoot(ctx, boot))
	if out, err := n.Exec(ctx, "mokutil", "--test-key", "/root/mok.der"); !strings.Contains(fmt.Sprint(out, err), "already enrolled") {
		n.t.Fatalf("mokutil --test-key: %s %v", out, err)
	}
}
