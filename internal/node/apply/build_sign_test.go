package apply

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hwrules/hwrules/internal/node/bundle"
	"github.com/hwrules/hwrules/internal/node/bundle/bundletest"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// putKey replaces the key in the Secret, and returns the kernel's id for it.
func (m *machine) putKey(serial int64) string {
	keyFile, certificateFile := bundletest.NewKeyWithSerial(m.t, filepath.Join(m.ImageRoot, protocol.SigningKeyDir), serial)
	key, _ := os.ReadFile(keyFile)
	certificate, _ := os.ReadFile(certificateFile)
	signer, err := bundle.NewSigner(key, certificate)
	m.must(err)
	signed, err := signer.Sign(nil)
	m.must(err)
	_, signature := bundle.SplitSignature(signed)
	named, _ := bundle.KeyOf(signature)
	return string(named.ID)
}

func (m *machine) isSignedBySecret(key string) bool {
	modules, err := m.builds().Modules(key)
	m.must(err)
	return bundletest.Verify(m.t, modules.Modules[0].Data, filepath.Join(m.ImageRoot, protocol.SigningKeyDir, "tls.crt")) == nil
}

func TestANewKeyInTheSameSecretSignsAKeptBuildAgain(t *testing.T) {
	m, spec := newMachine(t), built("one")
	spec.Build.SigningSecret, spec.Recipe.Source.SHA256 = "mok", "ab"
	bootTrusting := func(key string) {
		m.boot()
		m.insert("gasket", nil)
		m.write(m.Sys, "kernel/security/lockdown", "none [integrity] confidentiality\n")
		m.keys = map[string]bool{key: true}
	}
	first := m.putKey(1)
	bootTrusting("neither")
	m.do(Host.BeforeBuild, spec).is(protocol.Failed).says("does not trust the key in Secret mok", "serial 1")
	bootTrusting(first)
	m.write(m.builderOutput(), "firmware/fw.bin", "code")
	m.write(m.builderOutput(), "downloads/sha256-ab", "source")
	m.build(spec)

	second := m.putKey(2)
	m.do(Host.BeforeBuild, spec).is(protocol.Done).says("already kept")
	if m.isSignedBySecret("one") {
		t.Error("a signature that works was given up for a key that is not enrolled")
	}
	m.converge(spec).is(protocol.Done, "load apex level=1")
	m.keys = map[string]bool{}
	m.converge(spec).is(protocol.Done)

	bootTrusting("neither")
	m.converge(spec).is(protocol.NeedsBuild).says("does not trust")
	m.do(Host.BeforeBuild, spec).is(protocol.Failed).says("serial 2")
	bootTrusting(second)
	m.converge(spec).is(protocol.NeedsBuild)
	m.do(Host.BeforeBuild, spec).is(protocol.Done).says("already kept")
	m.converge(spec).is(protocol.Done, "load apex level=1")
	if !m.isSignedBySecret("one") {
		t.Error("the build does not have the new key's signature")
	}
	for _, file := range []string{"firmware/fw.bin", "downloads/sha256-ab"} {
		if !fileExists(filepath.Join(m.builds().Dir, "one", file)) {
			t.Errorf("signing again has lost %s", file)
		}
	}
}
