package apply

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/build"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
)

// buildPrefix and its key name a kept build where the records and messages would name a driver image.
const buildPrefix = "build/"

func (h Host) builds() build.Store {
	return build.Store{Dir: filepath.Join(h.Records.StateDir, "builds"), Kernel: h.Release}
}

func (h Host) buildOutput() string { return filepath.Join(h.ImageRoot, protocol.BuildOutputDir) }

// withKeptBuild makes a rule's build stand in for a driver image, so that the actions need not tell the two apart.
func (h Host) withKeptBuild(spec protocol.Spec) (Host, protocol.Spec, error) {
	if spec.Build == nil {
		return h, spec, nil
	}
	dir, kept := h.builds().Use(spec.Build.Key)
	if !kept {
		return h, spec, outcomef(protocol.NeedsBuild, "the driver has not been built for kernel %s", h.Release)
	}
	if h.needsAnotherSignature(spec.Build) {
		return h, spec, outcomef(protocol.NeedsBuild, "the driver is signed with a key that the kernel does not trust")
	}
	h.ImageRoot, spec.Image, spec.DirName = dir, buildPrefix+spec.Build.Key, "/"
	if spec.Build.HasFirmware {
		spec.FirmwarePath = build.FirmwarePath
	}
	return h, spec, nil
}

// BeforeBuild returns nil if the driver is to be built. If it is kept, the error stops the pod and reports Done,
// before the builder image is pulled.
func (h Host) BeforeBuild(ctx context.Context, spec protocol.Spec) error {
	if err := h.checkKernel(spec); err != nil {
		return err
	}
	if _, kept := h.builds().Use(spec.Build.Key); kept {
		return cmp.Or(h.reuseBuild(ctx, spec), outcomef(protocol.Done, "the build is already kept on the node"))
	}
	// A bad key is found now, and not after the compiler has run.
	if _, err := h.signer(spec.Build); err != nil {
		return err
	}
	h.announceBuilds(spec.Build.Key)
	h.builds().LendDownloads(*spec.Recipe, h.buildOutput())
	return nil
}

// reuseBuild sees to what can change while a build's key stays: the rule's modules, and the key in its Secret.
func (h Host) reuseBuild(ctx context.Context, spec protocol.Spec) error {
	result, err := h.builds().Read(spec.Build.Key, *spec.Recipe)
	if err != nil {
		return err
	}
	if err := h.checkComplete(spec, result.Names()); err != nil {
		return err
	}
	changed, err := h.signAgain(spec.Build, result.Bundle)
	if err != nil {
		return err
	}
	if changed {
		return h.keep(ctx, spec, result)
	}
	h.announceBuilds()
	return nil
}

// KeepBuild checks and signs what the builder has made, and keeps it on the host.
func (h Host) KeepBuild(ctx context.Context, spec protocol.Spec) error {
	result, err := build.ReadResult(h.buildOutput(), spec.Kernel, *spec.Recipe)
	if err != nil {
		return err
	}
	// Any module may be the one that takes a Device.
	mayBeBuilt := func(m protocol.Module) bool {
		return m.Device != "" || slices.Contains(result.Names(), kmod.Name(m.Name))
	}
	if len(spec.Modules) > 0 && !slices.ContainsFunc(spec.Modules, mayBeBuilt) {
		return fmt.Errorf("the build made none of the rule's modules, but: %s", strings.Join(result.Names(), ", "))
	}
	if err := h.checkComplete(spec, result.Names()); err != nil {
		return err
	}
	signer, err := h.signer(spec.Build)
	if err == nil && signer != nil {
		err = result.Sign(signer)
	}
	if err != nil {
		return err
	}
	return h.keep(ctx, spec, result)
}

// checkComplete fails if the rule names a module that neither the build nor the host has.
func (h Host) checkComplete(spec protocol.Spec, built []string) error {
	var missing []string
	for _, module := range spec.Modules {
		if name := kmod.Name(module.Name); name != "" && !slices.Contains(built, name) {
			missing = append(missing, name)
		}
	}
	// A rule that goes first may bring them.
	if len(missing) == 0 || len(spec.StartsAfter) > 0 {
		return nil
	}
	host, err := kmod.HostIndex(h.Root, h.Release)
	if err != nil {
		return err
	}
	if missing = slices.DeleteFunc(missing, func(name string) bool { return host.Has(name) || host.Builtin(name) }); len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("neither the build nor the host has module %s; the build made only: %s", strings.Join(missing, " or "), strings.Join(built, ", "))
}

func (h Host) keep(ctx context.Context, spec protocol.Spec, result *build.Result) error {
	return h.withLock(ctx, func(boot *records.Boot) error {
		defer h.announceBuilds()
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

// announceBuilds has the source label the node with its builds, but for any that are known to be damaged.
func (h Host) announceBuilds(damaged ...string) {
	keys := slices.DeleteFunc(h.builds().Keys(), func(key string) bool { return slices.Contains(damaged, key) })
	if err := reportdir.PutBuilds(filepath.Join(h.ImageRoot, protocol.ReportsDir), keys); err != nil {
		slog.Warn("cannot list the kept builds for the source, so a pod will have to look for them", "error", err)
	}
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
