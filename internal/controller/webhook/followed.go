package webhook

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/rule"
)

// Followed says which containers can get a device of a rule with follow. Its zero value covers none.
type Followed struct {
	// resources is sorted.
	resources []string
	// claims covers every container that has one. A pod only names its claims, which can be made or replaced after it is admitted.
	claims bool
}

// With also covers the users of a rule's devices, if it follows them.
func (f Followed) With(ruleName string, expose *rule.Expose) Followed {
	if expose == nil || !expose.Follow {
		return f
	}
	resources := append(slices.Clone(f.resources), ruleset.Resource(expose))
	if expose.Via == rule.ViaDRA {
		// Kubernetes gives every DeviceClass this resource too.
		resources, f.claims = append(resources, resourcev1.ResourceDeviceClassPrefix+protocol.DRADriver(ruleName)), true
	}
	slices.Sort(resources)
	f.resources = slices.Compact(resources)
	return f
}

// covers goes by the limits, since the API server refuses a request for such a resource that has no equal limit.
func (f Followed) covers(c *corev1.Container) bool {
	return f.claims && len(c.Resources.Claims) > 0 || slices.ContainsFunc(f.resources, func(name string) bool {
		limit := c.Resources.Limits[corev1.ResourceName(name)]
		return !limit.IsZero()
	})
}

func (f Followed) needsChange(c corev1.Container) bool {
	return f.covers(&c) && objects.MayMakeNodes(&c)
}

// WouldChange reports whether the webhook would take MKNOD from a pod like this one.
func (f Followed) WouldChange(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), f.needsChange)
}

// Includes reports whether f covers every container that other does.
func (f Followed) Includes(other Followed) bool {
	return (f.claims || !other.claims) && !slices.ContainsFunc(other.resources, func(name string) bool { return !slices.Contains(f.resources, name) })
}

// condition is needsChange in CEL, so that a pod which needs no change does not depend on the webhook.
// It meets every new pod of the cluster, before validation, and an error in it would refuse the pod.
func (f Followed) condition() string {
	quoted := make([]string, len(f.resources))
	for i, name := range f.resources {
		quoted[i] = strconv.Quote(name)
	}
	covers := fmt.Sprintf("[%s].exists(name, c.?resources.?limits[?name].orValue('0') != '0')", strings.Join(quoted, ", "))
	if f.claims {
		covers += " || c.?resources.?claims.orValue([]).size() > 0"
	}
	return `[object.spec.containers, object.spec.?initContainers.orValue([])].exists(list, list != null && list.exists(c,
  (` + covers + `) &&
  !c.?securityContext.?privileged.orValue(false) &&
  !c.?securityContext.?capabilities.?drop.orValue([]).exists(name, name.upperAscii() == 'MKNOD') &&
  (!c.?securityContext.?capabilities.?drop.orValue([]).exists(name, name.upperAscii() == 'ALL') ||
    c.?securityContext.?capabilities.?add.orValue([]).exists(name, name.upperAscii() in ['MKNOD', 'CAP_MKNOD']))))`
}

// The path by which the API server calls says what is followed, so a replica that does not lead can answer too.
const podsPath, claimsSegment = "/pods/", "claims"

// path has each resource as its domain and then its name in hex, because a segment must be a DNS name.
func (f Followed) path() string {
	var segments []string
	for _, resource := range f.resources {
		domain, name, _ := strings.Cut(resource, "/")
		segments = append(segments, domain, hex.EncodeToString([]byte(name)))
	}
	if f.claims {
		segments = append(segments, claimsSegment)
	}
	return podsPath + strings.Join(segments, "/")
}

func followedAt(path string) (f Followed, _ error) {
	for pair := range slices.Chunk(strings.Split(strings.TrimPrefix(path, podsPath), "/"), 2) {
		if len(pair) == 1 && pair[0] == claimsSegment {
			f.claims = true
			continue
		}
		name, err := hex.DecodeString(pair[len(pair)-1])
		if err != nil || len(pair) == 1 {
			return Followed{}, fmt.Errorf("the path %.200q does not list resources", path)
		}
		f.resources = append(f.resources, pair[0]+"/"+string(name))
	}
	return f, nil
}
