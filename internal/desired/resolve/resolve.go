// Package resolve works out what a rule comes to on one node: its variables, its driver image, its revision.
package resolve

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/hwrules/hwrules/internal/config/expr"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/pkg/rule"
)

// maxCached bounds a Resolver's memory when every node resolves differently.
const maxCached = 1024

// Resolver resolves one rule. It caches results, since most nodes are alike, and is not safe for concurrent use.
type Resolver struct {
	rule  *ruleset.Rule
	cache map[cacheKey]*revision.Revision
}

// cacheKey is all that a revision depends on besides the rule.
type cacheKey struct {
	kernel, arch, startsAfter string
	verifyOnly                bool
	// values is a hash, because a value may be as long as an annotation.
	values [sha256.Size]byte
}

// New returns the resolver of a rule.
func New(r *ruleset.Rule) *Resolver {
	return &Resolver{rule: r, cache: map[cacheKey]*revision.Revision{}}
}

// On resolves the rule for a node. startsAfter becomes Content.StartsAfter.
func (r *Resolver) On(node *expr.Node, startsAfter []string) (*revision.Revision, error) {
	values, err := Values(r.rule, node)
	if err != nil {
		return nil, err
	}
	key := cacheKey{kernel: node.Kernel, arch: node.Arch, startsAfter: strings.Join(startsAfter, ","), verifyOnly: verifiesOnly(&r.rule.Spec, node)}
	if len(values) > 0 {
		key.values = sha256.Sum256(fmt.Appendf(nil, "%q", values))
	}
	if rev, ok := r.cache[key]; ok {
		return rev, nil
	}

	e := newExpander(node.Kernel, node.Arch)
	vars := map[string]string{}
	for i, v := range r.rule.Vars {
		// A value may be as long as an annotation.
		e.values[v.Name], vars[v.Name] = values[i], fmt.Sprintf("%.256s", values[i])
	}
	content, err := r.content(e, node, key.verifyOnly)
	if err != nil {
		return nil, err
	}
	if e.substituted > maxSubstituted {
		return nil, fmt.Errorf("its variables would put more than %d KiB into its pod; use shorter values, or use them less often", maxSubstituted>>10)
	}
	content.StartsAfter = startsAfter
	if len(r.cache) >= maxCached {
		clear(r.cache)
	}
	rev := revision.New(content)
	rev.VarVersion, rev.Vars, r.cache[key] = e.version(), vars, rev
	return rev, nil
}

// Values gives the rule's variables on a node, in the order of its Vars.
func Values(r *ruleset.Rule, node *expr.Node) ([]string, error) {
	var values []string
	for _, v := range r.Vars {
		value := v.Value
		if v.Expression != nil {
			var err error
			if value, err = v.Expression.Eval(node); err != nil {
				return nil, fmt.Errorf("variable %s: %w", v.Name, err)
			}
		}
		if v.Expression != nil && v.Pattern != nil && len(value) > v.MaxLength {
			return nil, fmt.Errorf("variable %s has %d characters, and its pattern can check %d; use a simpler pattern", v.Name, len(value), v.MaxLength)
		}
		if v.Pattern != nil && !v.Pattern.MatchString(value) {
			return nil, fmt.Errorf("variable %s is %.200q, which does not match its pattern %s", v.Name, value, r.Spec.Vars[v.Name].Pattern)
		}
		values = append(values, value)
	}
	return values, nil
}

// DefaultVersion returns the VarVersion that a node would get if it had no annotations. rev is what it does get.
func DefaultVersion(r *ruleset.Rule, rev *revision.Revision, node *expr.Node) string {
	i := slices.IndexFunc(r.Vars, func(v ruleset.Var) bool { return namesVersion(v.Name) && asVersion(rev.Vars[v.Name]) == rev.VarVersion })
	if i < 0 || r.Vars[i].Expression == nil {
		return rev.VarVersion
	}
	bare := *node
	bare.Annotations = nil
	value, err := r.Vars[i].Expression.Eval(&bare)
	if err != nil {
		return rev.VarVersion
	}
	return asVersion(value)
}

// IsTalos reports whether a Node's OS image is Talos, such as "Talos (v1.13.9)".
func IsTalos(osImage string) bool { return strings.HasPrefix(osImage, "Talos") }

// verifiesOnly fills in the default of driver.verifyOnly.
func verifiesOnly(spec *rule.Spec, node *expr.Node) bool {
	if spec.Driver == nil {
		return false
	}
	// Talos starts no container that asks for SYS_MODULE. It does start a privileged one, which then finds by itself that it
	// cannot load. Such a rule may already run there, and giving it another revision would drain the node.
	mayRunThere := (spec.VFIO != nil || spec.Rollout.RebootIfNeeded) && spec.Driver.Build == nil
	return ptr.Deref(spec.Driver.VerifyOnly, IsTalos(node.OSImage) && !mayRunThere)
}

func (r *Resolver) content(e *expander, node *expr.Node, verifyOnly bool) (revision.Content, error) {
	spec := &r.rule.Spec
	driver, err := r.driver(e, node, verifyOnly)
	if err != nil {
		return revision.Content{}, err
	}
	return revision.Content{
		Rule:             r.rule.Name,
		HostActions:      revision.HostActions{Driver: driver, Settings: e.settings(spec.Settings), SRIOV: spec.SRIOV, VFIO: spec.VFIO},
		Expose:           withoutDefaults(spec.Expose),
		Workload:         e.pod(spec.Workload),
		Test:             e.pod(spec.Test),
		Persist:          spec.Rollout.RebootIfNeeded && driver != nil && !verifyOnly,
		Disruptive:       spec.Rollout.DisruptsAlways(),
		Reboot:           spec.Rollout.Reboot,
		ImagePullSecrets: spec.ImagePullSecrets,
		ImagePullPolicy:  spec.ImagePullPolicy,
	}, nil
}

// driver must be called before e expands anything else, so that e.usedKernel tells whether the driver depends on the kernel.
func (r *Resolver) driver(e *expander, node *expr.Node, verifyOnly bool) (*revision.Driver, error) {
	spec := r.rule.Spec.Driver
	if spec == nil {
		return nil, nil
	}
	driver := &revision.Driver{VerifyOnly: verifyOnly, Daemon: e.pod(spec.Daemon), Installer: spec.Installer.DeepCopy()}
	if driver.Installer != nil {
		e.container(driver.Installer)
	}
	for _, module := range spec.Modules {
		parameters := map[string]string{}
		for name, value := range module.Parameters {
			parameters[name] = e.plain(value)
		}
		driver.Modules = append(driver.Modules, rule.Module{Name: moduleName(module.Name), Device: module.Device, Parameters: parameters})
	}
	for _, name := range spec.Remove {
		driver.Remove = append(driver.Remove, moduleName(name))
	}

	mapsKernels := (len(spec.KernelMappings) > 0 || spec.Build != nil) && !verifyOnly
	if mapsKernels {
		release := strings.TrimSuffix(node.Kernel, "+")
		switch mapping := slices.IndexFunc(r.rule.Kernels, func(pattern *regexp.Regexp) bool { return pattern.MatchString(release) }); {
		case mapping >= 0:
			driver.Image = e.image(spec.KernelMappings[mapping].Image)
		case spec.Build != nil:
			driver.Build = e.build(*spec.Build, node.Arch)
		default:
			return nil, fmt.Errorf("no entry of kernelMappings matches kernel %q; add one for it", node.Kernel)
		}
	}
	if driver.Image != "" {
		driver.FirmwarePath = spec.FirmwarePath
		if spec.DirName != revision.DefaultDirName {
			driver.DirName = spec.DirName
		}
	}
	if mapsKernels || e.usedKernel {
		driver.Kernel = node.Kernel
	}
	return driver, nil
}

func moduleName(name string) string {
	return strings.ReplaceAll(name, "-", "_")
}

// withoutDefaults keeps the revision the same whether or not a default is spelt out.
func withoutDefaults(expose *rule.Expose) *rule.Expose {
	if expose == nil {
		return nil
	}
	short := *expose
	// Only the controller reads it, from the documents, so editing it must restart no pod.
	short.OnLoss = ""
	if short.Via == rule.ViaDevicePlugin {
		short.Via = ""
	}
	if short.Shares == 1 {
		short.Shares = 0
	}
	if short.Resource == ruleset.Resource(&rule.Expose{Device: short.Device}) {
		short.Resource = ""
	}
	return &short
}
