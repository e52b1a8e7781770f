package apply

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/build"
	"github.com/hwrules/hwrules/internal/node/bundle"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// buildPrefix and its key name a kept build where the records and messages would name a driver image.
const buildPrefix = "build/"

func (h Host) builds() build.Store {
	return build.Store{Dir: filepath.Join(h.Records.StateDir, "builds"), Kernel: h.Release}
}

// withKeptBuild makes a rule's build stand in for a driver image, so that the actions need not tell the two apart.
func (h Host) withKeptBuild(spec protocol.Spec) (Host, protocol.Spec, error) {
	if spec.Build == nil {
		return h, spec, nil
	}
	dir, kept := h.builds().Use(spec.Build.Key)
	if !kept {
		return h, spec, outcomef(protocol.NeedsBuild, "the driver has not been built for kernel %s", h.Release)
	}
	h.ImageRoot, spec.Image, spec.DirName = dir, buildPrefix+spec.Build.Key, "/"
	if spec.Build.HasFirmware {
		spec.FirmwarePath = build.FirmwarePath
	}
	return h, spec, nil
}

// BeforeBuild returns nil if the driver is to be built. If it is kept, the error stops the pod and reports Done,
// before the builder image is pulled.
func (h Host) BeforeBuild(_ context.Context, spec protocol.Spec) error {
	if err := h.checkKernel(spec); err != nil {
		return err
	}
	if _, kept := h.builds().Use(spec.Build.Key); kept {
		return outcomef(protocol.Done, "the build is already kept on the node")
	}
	// A bad key is found now, and not after the compiler has run.
	_, err := h.signer(spec.Build)
	return err
}

// KeepBuild checks and signs what the builder has made, and keeps it on the host.
func (h Host) KeepBuild(ctx context.Context, spec protocol.Spec) error {
	var named []string
	for _, module := range spec.Modules {
		if module.Device != "" {
			named = nil // Any module may be the one that takes that Device.
			break
		}
		named = append(named, module.Name)
	}
	result, err := build.ReadResult(filepath.Join(h.ImageRoot, protocol.BuildOutputDir), spec.Kernel, named)
	if err != nil {
		return err
	}
	signer, err := h.signer(spec.Build)
	if err == nil && signer != nil {
		err = result.Sign(signer)
	}
	if err != nil {
		return err
	}
	return h.withLock(ctx, func(boot *records.Boot) error {
		// A clock that is behind would make the new build the oldest.
		usage := buildUsage(boot)
		usage.Rules, usage.Keys = append(usage.Rules, spec.Rule), append(usage.Keys, spec.Build.Key)
		// The first pruning makes room on a full disk, and the second counts the new build.
		if err := h.builds().Prune(usage, time.Now()); err != nil {
			return err
		}
		if err := h.builds().Keep(spec.Build.Key, spec.Rule, result); err != nil {
			return fmt.Errorf("the build cannot be kept on the node: %w", err)
		}
		return h.builds().Prune(usage, time.Now())
	})
}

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
	return signer, nil
}

func buildUsage(boot *records.Boot) build.Usage {
	var usage build.Usage
	for rule, holding := range boot.Holdings {
		usage.Rules = append(usage.Rules, rule)
		for _, module := range holding.Modules {
			if key, isBuild := strings.CutPrefix(module.Image, buildPrefix); isBuild {
				usage.Keys = append(usage.Keys, key)
			}
		}
	}
	return usage
}
