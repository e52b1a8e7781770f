package ruleset

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/expr"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/rule"
)

var healthyField = spec.in("healthy")

func (c *checker) healthy(source string) *expr.Condition {
	if strings.TrimSpace(source) != "" {
		return c.condition(healthyField, source)
	}
	if c.has(healthyField) {
		c.errorf(healthyField, `healthy is empty; expected a CEL condition in quotes, such as "!condition('GpuXid')"`)
	}
	return nil
}

func (c *checker) test(at path, s *rule.Spec) {
	c.podContents(at, s.Test, newPodNames())
	at, pod := at.in("spec"), &s.Test.Spec
	if len(pod.Containers) > 1 {
		c.errorf(at.in("containers", 1), "a test has one container, whose exit is its result; put earlier steps in initContainers")
	}
	if pod.RestartPolicy != "" && pod.RestartPolicy != corev1.RestartPolicyNever {
		c.errorf(at.in("restartPolicy"), "restartPolicy is %q; a test runs once, so remove it", pod.RestartPolicy)
	}
	for _, field := range []string{"nodeName", "nodeSelector", "affinity", "ephemeralContainers"} {
		if c.has(at.in(field)) {
			c.errorf(at.in(field), "a test runs on the node that it is for, and cannot have %s; remove it", field)
		}
	}
	if c.has(at.in("activeDeadlineSeconds")) {
		c.errorf(at.in("activeDeadlineSeconds"), "a test's time limit is rollout.timeout; set that instead")
	}
	if s.Expose != nil && s.Expose.Via == rule.ViaDRA && len(pod.ResourceClaims) == 0 && TestRequest(s.Test, s.Expose) == 0 {
		c.errorf(at, "with via: DRA, a test needs resourceClaims, or a limit of %s", Resource(s.Expose))
	}
}

// TestRequest returns how many units of the rule's resource a test's containers ask for themselves.
func TestRequest(test *corev1.PodTemplateSpec, expose *rule.Expose) (units int) {
	for _, c := range slices.Concat(test.Spec.InitContainers, test.Spec.Containers) {
		limit := c.Resources.Limits[corev1.ResourceName(Resource(expose))]
		units = max(units, int(limit.Value()))
	}
	return units
}

// DeviceNames returns the Devices that a document names, in CEL and by their labels too. One may be listed twice.
func (d *Document) DeviceNames() []string {
	var names []string
	for _, r := range d.references {
		if r.Kind == device.Kind {
			names = append(names, r.Name)
		}
	}
	for _, key := range d.labelKeys {
		if rest, isDevice := strings.CutPrefix(key, label.DevicePrefix); isDevice {
			name, _, _ := strings.Cut(rest, ".")
			names = append(names, name)
		}
	}
	return names
}
