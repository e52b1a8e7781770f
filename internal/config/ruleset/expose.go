package ruleset

import (
	"cmp"
	gopath "path"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/expr"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/pkg/rule"
)

// MaxShares keeps a node's list of units well within what the kubelet accepts from a plugin.
const MaxShares = 1000

var subsystem = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_.]*$`)

// subsystemOf holds the names in /dev that differ from their subsystem's.
var subsystemOf = map[string]string{"ttyACM": "tty", "ttyUSB": "tty", "dri": "drm", "card": "drm", "renderD": "drm", "video": "video4linux", "snd": "sound"}

// Resource returns the resource that an expose block offers.
func Resource(expose *rule.Expose) string {
	if expose.Resource != "" {
		return expose.Resource
	}
	return "hwrules.io/" + expose.Device
}

// Resources returns those that the set's rules offer.
func (s *Set) Resources() []string {
	var resources []string
	for _, r := range s.Rules {
		if r.Spec.Expose != nil {
			resources = append(resources, Resource(r.Spec.Expose))
		}
	}
	return resources
}

func (c *checker) expose(at path, s *rule.Spec) {
	e := s.Expose
	c.device(at.in("device"), e.Device, false)
	if e.Resource != "" && !isExtended(e.Resource) {
		c.errorf(at.in("resource"), "invalid resource %q; expected a name with a domain other than kubernetes.io, such as hwrules.io/%s", e.Resource, e.Device)
	}
	if c.has(at.in("shares")) && (e.Shares < 1 || e.Shares > MaxShares) {
		c.errorf(at.in("shares"), "shares is %d; expected 1 to %d", e.Shares, MaxShares)
	}
	for i, selector := range e.Nodes {
		c.exposedNodes(at.in("nodes", i), selector)
	}
	c.otherDevices(at.in("also"), e.Also, e.Device)
	c.otherDevices(at.in("except"), e.Except, e.Device)
	if e.Path != "" {
		c.absolute(at.in("path"), e.Path)
	}
	c.renames(at.in("rename"), e)
	c.hostMounts(at.in("mounts"), e.Mounts)
	oneOf(c, at.in("via"), e.Via, string(rule.ViaDevicePlugin), string(rule.ViaDRA))
	oneOf(c, at.in("onLoss"), e.OnLoss, string(rule.OnLossRecover), string(rule.OnLossEvict), string(rule.OnLossKeep))
	if e.Via == rule.ViaDRA {
		c.dra(at.in("via"), s)
	}
	c.notRequested(spec.in("workload"), s.Workload, Resource(e))
	if s.Driver != nil {
		c.notRequested(spec.in("driver", "daemon"), s.Driver.Daemon, Resource(e))
	}
}

// whereExposed gives a rule without a condition the one that it means. The Device's name is checked with the rest of expose.
func (c *checker) whereExposed(s *rule.Spec) *expr.Condition {
	if !yamldoc.ValidName(s.Expose.Device) || !c.withinWorkLimit(spec) {
		return nil
	}
	s.When = "hasDevice('" + s.Expose.Device + "')"
	condition, _ := c.compiler.Condition(s.When, func(int) diag.Position { return c.source.At("spec", "expose", "device") })
	return condition
}

func (c *checker) renames(at path, e *rule.Expose) {
	for _, from := range sortedKeys(e.Rename) {
		if err := match.CheckDevGlob(from); err != nil {
			c.diags.Errorf(c.source.AtKey(at.in(from)...), "%v", err)
		}
		if to := e.Rename[from]; match.CheckDevGlob(strings.TrimSuffix(to, "/")) != nil || strings.ContainsAny(to, `*?[\`) {
			c.errorf(at.in(from), "a node cannot be renamed to %q; expected a path in /dev, such as /dev/snd/controlC0, or a directory's, such as /dev/radios/", to)
		}
	}
}

func (c *checker) hostMounts(at path, mounts []rule.Mount) {
	taken := map[string]bool{}
	for i, mount := range mounts {
		if !c.absolute(at.in(i, "hostPath"), mount.HostPath) || (mount.Path != "" && !c.absolute(at.in(i, "path"), mount.Path)) {
			continue
		}
		switch target := gopath.Clean(cmp.Or(mount.Path, mount.HostPath)); {
		case target == "/" || target == "/dev":
			c.errorf(at.in(i), "a mount at %s would hide the container's own files; give it another path", target)
		case taken[target]:
			c.errorf(at.in(i), "an earlier mount is at %s too; give this one another path", target)
		default:
			taken[target] = true
		}
	}
}

func (c *checker) dra(at path, s *rule.Spec) {
	// The name becomes a vendor's in CDI.
	if name := c.document.Name; strings.TrimLeft(name, "0123456789") != name {
		c.errorf(at, "with DRA, the rule's name must start with a letter; rename it")
	}
	c.needsNoAccount(spec.in("workload"), s.Workload)
	if s.Driver != nil {
		c.needsNoAccount(spec.in("driver", "daemon"), s.Driver.Daemon)
	}
}

func (c *checker) needsNoAccount(at path, template *corev1.PodTemplateSpec) {
	if template == nil {
		return
	}
	if pod := template.Spec; pod.ServiceAccountName+pod.DeprecatedServiceAccount != "" || ptr.Deref(pod.AutomountServiceAccountToken, false) {
		c.errorf(at.in("spec"), "with DRA the rule's pod runs under the driver's service account, so this template can have neither an account nor a token; "+
			"move expose to a rule that requires this one")
	}
}

func (c *checker) exposePositions(at path) ExposePositions {
	device := c.source.At(at.in("device")...)
	positions := ExposePositions{Device: device, Resource: device, Follow: c.source.At(at.in("follow")...), Path: c.source.At(at.in("path")...)}
	positions.Distinct = c.source.At(at.in("distinct")...)
	if c.has(at.in("resource")) {
		positions.Resource = c.source.At(at.in("resource")...)
	}
	return positions
}

// exposedNodes checks an entry of expose.nodes, which is a subsystem or a glob of host paths.
func (c *checker) exposedNodes(at path, selector string) {
	switch meant := subsystemOf[strings.TrimRight(selector, "0123456789")]; {
	case strings.HasPrefix(selector, "/"):
		if err := match.CheckDevGlob(selector); err != nil {
			c.errorf(at, "%v", err)
		}
	case !subsystem.MatchString(selector):
		c.errorf(at, "invalid subsystem %q; expected one such as tty, usb, drm, accel or vfio, or a glob such as /dev/dri/renderD*", selector)
	case meant != "":
		c.warnf(at, "%q is a name in /dev, and picks no node; its subsystem is %s", selector, meant)
	}
}

// otherDevices checks expose.also and expose.except.
func (c *checker) otherDevices(at path, names []string, exposed string) {
	for i, name := range names {
		if name == exposed {
			c.errorf(at.in(i), "%q is the Device that the rule exposes; %s takes other Devices", name, at[len(at)-1])
		} else {
			c.device(at.in(i), name, false)
		}
	}
}

// isExtended is Kubernetes' test of a device plugin's resource name.
func isExtended(resource string) bool {
	return strings.Contains(resource, "/") && !strings.Contains(resource, "kubernetes.io/") &&
		!strings.HasPrefix(resource, "requests.") && validation.IsQualifiedName("requests."+resource) == nil
}

func (c *checker) notRequested(at path, pod *corev1.PodTemplateSpec, resource string) {
	if pod == nil {
		return
	}
	// A request without a limit is reported where containers are checked.
	for here, container := range containers(at.in("spec"), &pod.Spec) {
		if _, ok := container.Resources.Limits[corev1.ResourceName(resource)]; ok {
			c.diags.Errorf(c.source.AtKey(here.in("resources", "limits", resource)...),
				"the pod requests %s, which it would itself provide, so it could never start; move the workload to a rule that requires this one", resource)
		}
	}
}
