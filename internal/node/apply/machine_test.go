package apply

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

const release = "6.1.0-test"

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

// machine is a host made of files.
type machine struct {
	Host
	t    *testing.T
	tree *sysfstest.Tree

	// calls are the kernel's since the last command. onCall may fail one.
	calls  []string
	onCall func(call string) error
	// native is each address's own driver, and refuses the address that a driver will not take.
	native, refuses map[string]string
	removed         int
	// keys holds the ids of those that the kernel trusts. It is nil if they cannot be searched.
	keys map[string]bool
}

func newMachine(t *testing.T, devices ...sysfs.Device) *machine {
	m := &machine{t: t, native: map[string]string{}, refuses: map[string]string{}}
	m.Host = Host{Root: t.TempDir(), ImageRoot: t.TempDir(), Proc: t.TempDir(), Node: "node", Release: release, Kernel: m, Interval: 8 * time.Millisecond}
	m.Records.StateDir = t.TempDir()
	m.stock()
	m.boot(devices...)
	return m
}

// boot starts afresh, with only the disk as it was.
func (m *machine) boot(devices ...sysfs.Device) {
	m.Sys, m.Records.RunDir = m.t.TempDir(), m.t.TempDir()
	m.Records.BootID += "b"
	var err error
	m.tree, err = sysfstest.New(m.Sys)
	m.must(err)
	m.write(m.Sys, "module/firmware_class/parameters/path", "\n")
	m.plug(devices...)
}

func (m *machine) plug(devices ...sysfs.Device) {
	m.must(m.tree.Plug(devices...))
	for _, d := range devices {
		m.native[d.Address] = d.Driver
		if d.Driver != "" {
			m.write(m.Sys, "bus/pci/drivers/"+d.Driver+"/unbind", "")
		}
	}
}

func (m *machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) write(dir, name, content string) {
	file := filepath.Join(dir, name)
	m.must(os.MkdirAll(filepath.Dir(file), 0o755))
	m.must(os.WriteFile(file, []byte(content), 0o644))
}

// wantFile takes "" for a file that must not exist.
func (m *machine) wantFile(name, want string) {
	m.t.Helper()
	data, err := os.ReadFile(filepath.Join(m.Root, name))
	if string(data) != want || want == "" && err == nil {
		m.t.Errorf("%s holds %q (%v), want %q", name, data, err, want)
	}
}

func (m *machine) record() *records.Boot {
	boot, err := m.Records.Boot()
	m.must(err)
	return boot
}

// result is how a command ended, and what it asked of the kernel.
type result struct {
	t *testing.T
	protocol.Report
	calls []string
}

func (m *machine) do(command func(Host, context.Context, protocol.Spec) error, spec protocol.Spec) result {
	m.calls = nil
	spec.Task.BootID = m.Records.BootID
	report := m.Report(command(m.Host, m.t.Context(), spec))
	return result{m.t, report, m.calls}
}

func (m *machine) converge(spec protocol.Spec) result { return m.do(Host.Converge, spec) }

func (m *machine) displace(spec protocol.Spec, incumbents ...string) result {
	spec.Task.Incumbents = incumbents
	return m.do(Host.Displace, spec)
}

func (m *machine) undo(rule string, task protocol.Task) result {
	return m.do(Host.Undo, protocol.Spec{Rule: rule, Task: task})
}

// is checks the outcome and every call.
func (r result) is(outcome protocol.Outcome, calls ...string) result {
	r.t.Helper()
	if r.Outcome != outcome {
		r.t.Fatalf("got %s (%s), want %s", r.Outcome, r.Message, outcome)
	}
	if diff := cmp.Diff(calls, r.calls); diff != "" {
		r.t.Errorf("calls (-want +got):\n%s", diff)
	}
	return r
}

func (r result) says(parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(r.Message, part) {
			r.t.Errorf("%q lacks %q", r.Message, part)
		}
	}
}

func (r result) heldBy(rules ...string) {
	r.t.Helper()
	if diff := cmp.Diff(rules, r.Holders); diff != "" {
		r.t.Errorf("holders (-want +got):\n%s", diff)
	}
}

// wants returns a rule with one module. Its host state follows from the arguments.
func wants(rule, module string, parameters ...string) protocol.Spec {
	entry := protocol.Module{Name: module, Parameters: map[string]string{}}
	for _, pair := range parameters {
		key, value, _ := strings.Cut(pair, "=")
		entry.Parameters[key] = value
	}
	return protocol.Spec{Rule: rule, State: protocol.State{HostState: module + strings.Join(parameters, ","), Modules: []protocol.Module{entry}}}
}

var unload = protocol.Task{Slot: true, Unload: true}
