package ruleset

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hwrules/hwrules/internal/config/expr"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

// defaultTimeout bounds each step of a change unless the rule says otherwise.
const defaultTimeout = 10 * time.Minute

func (c *checker) rule(s *rule.Spec) *Rule {
	c.rollout(spec.in("rollout"), &s.Rollout)
	when := c.when(spec.in("when"), s)
	r := &Rule{Name: c.document.Name, Pos: c.document.Pos, Spec: *s, When: when, Timeout: defaultTimeout}
	if s.Rollout.Timeout != nil {
		r.Timeout = s.Rollout.Timeout.Duration
	}
	r.Selector = c.selector(spec.in("nodeSelector"), s.NodeSelector)
	r.WaitFor = c.podSelector(spec.in("rollout", "waitFor"), s.Rollout.WaitFor)
	c.relations(s)
	r.Vars = c.vars(spec.in("vars"), s.Vars)

	if !r.HasHostAction() && s.Expose == nil && s.Workload == nil {
		c.errorf(spec, "a Rule needs at least one of driver, settings, sriov, vfio, expose and workload")
	}
	pod := newPodNames()
	if s.Driver != nil {
		r.Kernels = c.driver(spec.in("driver"), s.Driver, pod)
		c.verifyOnly(s)
	}
	c.settings(spec.in("settings"), s)
	if s.SRIOV != nil {
		c.sriov(spec.in("sriov"), s.SRIOV, s.VFIO)
	}
	if s.VFIO != nil {
		c.device(spec.in("vfio", "device"), s.VFIO.Device, true)
	}
	if s.Expose != nil {
		c.expose(spec.in("expose"), s)
		r.ExposeAt = c.exposePositions(spec.in("expose"))
	}
	if s.Workload != nil {
		c.pod(spec.in("workload"), s.Workload, pod)
	}
	r.Healthy = c.healthy(s.Healthy)
	if s.Test != nil {
		c.test(spec.in("test"), s)
	}
	c.pullPolicy(spec.in("imagePullPolicy"), s.ImagePullPolicy)
	for i, secret := range s.ImagePullSecrets {
		if validation.IsDNS1123Subdomain(secret.Name) != nil {
			c.errorf(spec.in("imagePullSecrets", i, "name"), "invalid name %q; expected the name of a Secret", secret.Name)
		}
	}
	c.needsModules(s)
	c.strayVariables()
	r.Devices = slices.Compact(slices.Sorted(slices.Values(c.document.DeviceNames())))
	return r
}

// maxVFs is all that PCI's 16-bit count allows.
const maxVFs = 1<<16 - 1

func (c *checker) sriov(at path, s *rule.SRIOV, vfio *rule.VFIO) {
	if s.Device == "" {
		c.errorf(at.in("device"), "device is missing; expected the name of a Device")
	}
	c.addReference(reference{ID: ID{device.Kind, s.Device}, pos: c.source.At(at.in("device")...), pci: true, physical: true})
	if vfio != nil && vfio.Device == s.Device {
		c.errorf(spec.in("vfio", "device"), "sriov names Device %q too; vfio needs one that matches only the virtual functions, with virtualFunction: true", s.Device)
	}
	if s.NumVFs < 1 || s.NumVFs > maxVFs {
		c.errorf(at.in("numVFs"), "numVFs is %d; expected 1 to %d. To remove the functions, leave out sriov or let the rule stop matching", s.NumVFs, maxVFs)
	}
}

func (c *checker) when(at path, s *rule.Spec) *expr.Condition {
	// YAML has True and FALSE, and CEL does not.
	if strings.EqualFold(s.When, "true") || strings.EqualFold(s.When, "false") {
		s.When = strings.ToLower(s.When)
	}
	switch {
	case strings.TrimSpace(s.When) != "":
		return c.condition(at, s.When)
	case c.has(at):
		c.errorf(at, "when is empty; expected a CEL condition such as hasDevice('coral-tpu')")
	case s.NodeSelector != nil:
	case s.Expose != nil:
		return c.whereExposed(s)
	default:
		c.errorf(spec, `a Rule needs when or nodeSelector; for every node, write when: "true"`)
	}
	return nil
}

// relations records what a rule says of other rules and of modes, for Assemble to check.
func (c *checker) relations(s *rule.Spec) {
	for i, name := range s.Requires {
		c.addReference(reference{ID: ID{rule.Kind, name}, pos: c.source.At("spec", "requires", i), required: true})
	}
	for i, name := range s.After {
		c.addReference(reference{ID: ID{rule.Kind, name}, pos: c.source.At("spec", "after", i)})
	}
	for _, name := range sortedKeys(s.Mode) {
		at, mode := spec.in("mode", name), ID{rule.WorkloadModeKind, name}
		if len(s.Mode[name]) == 0 {
			c.errorf(at, "mode %q has no values; expected those in which the rule applies", name)
		}
		c.addReference(reference{ID: mode, pos: c.source.AtKey(at...)})
		for i, value := range s.Mode[name] {
			c.addReference(reference{ID: mode, pos: c.source.At(at.in(i)...), value: &value})
		}
	}
	c.document.groupPos = c.source.At("spec", "group")
	if s.Group != "" && !yamldoc.ValidName(s.Group) {
		c.errorf(spec.in("group"), "invalid group %q; expected %s", s.Group, yamldoc.NameFormat)
	}
	if s.Group == "" && s.Priority != 0 {
		c.warnf(spec.in("priority"), "priority has no effect without a group")
	}
}

var resourcePattern = regexp.MustCompile(`^[-A-Za-z0-9_.*]+(/[-A-Za-z0-9_.*]+)?$`)

func (c *checker) rollout(at path, r *rule.Rollout) {
	oneOf(c, at.in("drain"), r.Drain, string(rule.DrainNone), string(rule.DrainDeviceUsers), string(rule.DrainAll))
	for i, resource := range r.Resources {
		if !resourcePattern.MatchString(resource) {
			c.errorf(at.in("resources", i), "invalid resource %q; expected a name such as gpu.intel.com/i915, with * as a wildcard", resource)
		}
	}
	if r.Timeout != nil && r.Timeout.Duration <= 0 {
		c.errorf(at.in("timeout"), "timeout is %s; expected a positive duration such as 10m", r.Timeout.Duration)
	}
	switch {
	case r.WaitTimeout == nil:
	case r.WaitTimeout.Duration <= 0:
		c.errorf(at.in("waitTimeout"), "waitTimeout is %s; expected a positive duration such as 8h", r.WaitTimeout.Duration)
	case r.WaitFor == nil:
		c.errorf(at.in("waitTimeout"), "waitTimeout needs waitFor, which selects the pods to wait for")
	}
	if r.Reboot && r.Disruptive != nil && !*r.Disruptive {
		c.errorf(at.in("disruptive"), "disruptive is false, but a reboot always takes a slot; remove one of the two")
	}
	c.count(at.in("maxStarting"), r.MaxStarting, 1)
}
