package apply

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/bundle"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Only a build's pod can read the Secret, so nobody notices when its key changes. That pod signs a kept build again
// whenever it finds one, and the rule's own pod asks for it as soon as the old signature would be refused.

// signer returns nil for a build that is not to be signed.
func (h Host) signer(b *protocol.Build) (*bundle.Signer, error) {
	if b.SigningSecret == "" {
		return nil, nil
	}
	dir := filepath.Join(h.ImageRoot, protocol.SigningKeyDir)
	key, keyErr := os.ReadFile(filepath.Join(dir, "tls.key"))
	certificate, certificateErr := os.ReadFile(filepath.Join(dir, "tls.crt"))
	if keyErr != nil || certificateErr != nil {
		return nil, fmt.Errorf("the signing key is missing: the controller's namespace needs a Secret %s with tls.key and tls.crt", b.SigningSecret)
	}
	signer, err := bundle.NewSigner(key, certificate)
	if err != nil {
		return nil, fmt.Errorf("the signing key in Secret %s cannot be used: %w", b.SigningSecret, err)
	}
	// Any signature names the key as the kernel would look it up.
	sample, err := signer.Sign(nil)
	if err != nil {
		return nil, err
	}
	if key, refused := h.refusedKey(sample); refused {
		return nil, fmt.Errorf("the kernel does not trust the key in Secret %s (%s); enrol its certificate on the node, as with mokutil --import, or put another key there",
			b.SigningSecret, key.Name)
	}
	return signer, nil
}

// refusedKey returns the key of a signed module, if the kernel is certain to refuse it.
func (h Host) refusedKey(module []byte) (bundle.Key, bool) {
	_, signature := bundle.SplitSignature(module)
	key, named := bundle.KeyOf(signature)
	return key, named && sysfs.NeedsSignedModules(h.Sys) && h.Kernel.LacksKey(key.ID)
}

// signAgain gives a kept build's modules the signature of the Secret's present key, and reports whether that is another.
// A signature that works is never given up for a key that does not.
func (h Host) signAgain(b *protocol.Build, modules *bundle.Bundle) (changed bool, _ error) {
	before := modules.Modules[0].Data
	signer, err := h.signer(b)
	if _, refused := h.refusedKey(before); err != nil && !refused {
		slog.Warn("the kept build is not signed again", "error", err)
		return false, nil
	}
	if signer == nil {
		return false, err
	}
	err = modules.Sign(signer)
	return !bytes.Equal(before, modules.Modules[0].Data), err
}

// needsAnotherSignature reports whether a kept build has yet to be loaded, and would be refused for its key.
func (h Host) needsAnotherSignature(b *protocol.Build) bool {
	if b.SigningSecret == "" || !sysfs.NeedsSignedModules(h.Sys) {
		return false
	}
	if boot, err := h.Records.Boot(); err != nil || slices.Contains(buildUsage(boot).Keys, b.Key) {
		return false
	}
	modules, err := h.builds().Modules(b.Key)
	if err != nil {
		return false
	}
	_, refused := h.refusedKey(modules.Modules[0].Data)
	return refused
}
