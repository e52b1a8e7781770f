package apply

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hwrules/hwrules/internal/node/bundle"
	"github.com/hwrules/hwrules/internal/node/bundle/bundletest"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// enforcing is a machine under lockdown that runs the first of two driver images.
func enforcing(t *testing.T) (m *machine, next protocol.Spec) {
	m = newMachine(t)
	m.converge(m.inImage(wants("coral", "apex"), "apex:1")).is(protocol.Done, "load gasket", "load apex")
	m.write(m.Sys, "kernel/security/lockdown", "none [integrity] confidentiality\n")
	m.keys = map[string]bool{}
	return m, m.inImage(wants("coral", "apex"), "apex:2")
}

// signImage signs the image's module with a new key, and returns the kernel's id for that.
func (m *machine) signImage() string {
	read := func(file string) []byte {
		data, err := os.ReadFile(file)
		m.must(err)
		return data
	}
	key, certificate := bundletest.NewKey(m.t, m.t.TempDir())
	signer, err := bundle.NewSigner(read(key), read(certificate))
	m.must(err)
	module := filepath.Join("opt/lib/modules", release, "extra/apex.ko")
	signed, err := signer.Sign(read(filepath.Join(m.ImageRoot, module)))
	m.must(err)
	m.write(m.ImageRoot, module, string(signed))

	block, _ := pem.Decode(read(certificate))
	parsed, err := x509.ParseCertificate(block.Bytes)
	m.must(err)
	// The header of so short a name has two bytes.
	return string(slices.Concat(parsed.SerialNumber.Bytes(), parsed.RawIssuer[2:]))
}

// checkSignatures runs as its pod does, without the capability to load.
func (m *machine) checkSignatures(spec protocol.Spec) result {
	spec.Task.Signatures, m.LacksSysModule = true, true
	defer func() { m.LacksSysModule = false }()
	return m.do(Host.Check, spec)
}

func TestARefusedSignatureIsFoundBeforeASlotAndBeforeAnUnload(t *testing.T) {
	m, next := enforcing(t)
	refused := func(words ...string) {
		t.Helper()
		for _, r := range []result{m.checkSignatures(next), m.converge(next), m.displace(next)} {
			r.is(protocol.Failed).says(words...)
		}
	}
	refused("module apex is not signed", "hwrules pack --sign-key")
	id := m.signImage()
	refused("does not trust", `"CN=test modules", serial 7`, "mokutil --import")

	m.keys[id] = true
	m.checkSignatures(next).is(protocol.Done)
	m.displace(next).is(protocol.Done, "unload apex", "load apex")
}

func TestTheAdviceFitsWhereAnUnsignedModuleIsFrom(t *testing.T) {
	m, _ := enforcing(t)
	m.checkSignatures(wants("gpu", "xe")).is(protocol.Failed).says("module xe is not signed", "the host's file")
	m.build(built("one"))
	m.checkSignatures(built("one")).is(protocol.Failed).says("module apex is not signed", "add sign")
}

func TestInDoubtTheKernelJudgesASignature(t *testing.T) {
	for name, change := range map[string]func(*machine, *protocol.Spec){
		"no lockdown":                    func(m *machine, _ *protocol.Spec) { m.write(m.Sys, "kernel/security/lockdown", "[none] integrity\n") },
		"the keys cannot be searched":    func(m *machine, _ *protocol.Spec) { m.signImage(); m.keys = nil },
		"an installer brings the module": func(_ *machine, spec *protocol.Spec) { spec.Installer = true },
		"the module is loaded already":   func(_ *machine, spec *protocol.Spec) { *spec = wants("other", "gasket") },
		"a required rule may bring it": func(_ *machine, spec *protocol.Spec) {
			*spec = wants("gpu", "xe")
			spec.StartsAfter = []string{"first"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			m, next := enforcing(t)
			change(m, &next)
			m.checkSignatures(next).is(protocol.Done)
		})
	}
}
