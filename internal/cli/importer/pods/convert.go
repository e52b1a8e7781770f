package pods

import (
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hwrules/hwrules/internal/cli/importer/hostdev"
	"github.com/hwrules/hwrules/internal/cli/importer/report"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
)

// Shipped returns the entries of a shipped Device.
type Shipped func(name string) []device.Match

// Resource is one way in which containers reach a device.
type Resource struct {
	hostdev.Offer
	At diag.Position
	// Name suits a Rule, and HostPath is what the containers had.
	Name, HostPath string
	// NodeSelector and NodeNames cover the nodes on which the containers may run. They are nil for all.
	NodeSelector *metav1.LabelSelector
	NodeNames    []string
	// Users is how many containers may hold the device at once.
	Users int
	// Doubts are what the user should check in a Rule that is made from the Offer.
	Doubts diag.List
	// Requested is the name for the containers to request. The caller sets it, before it asks for the Changes.
	Requested string

	selectors []*metav1.LabelSelector
	anyNode   bool
}

// Plan is what replaces the containers' mounts and privilege.
type Plan struct {
	Resources []*Resource
	users     []user
	// stillMounted are the volumes of containers that stay as they are.
	stillMounted map[*yaml.Node]bool
}

// user is a container whose devices can all be given by Rules.
type user struct {
	container
	given []*Resource
}

// shareable are the devices that are made for many users at once.
var shareable = regexp.MustCompile(`^/dev/(dri|kfd|net|fuse|kvm|vhost-|dma_heap|uinput)`)

// Convert gives containers that reach a device in the same way one Resource.
func (in *Inputs) Convert(shipped Shipped) (Plan, report.Log) {
	plan := Plan{stillMounted: map[*yaml.Node]bool{}}
	log := in.log
	byOffer, usersOf := map[string]*Resource{}, map[string]int{}
	for _, c := range in.containers {
		needs, err := c.needs(shipped)
		if err != nil {
			log.Leavef(c.at(), "pod "+c.name, "%v", err)
			for _, m := range c.mounts {
				plan.stillMounted[m.volume] = true
			}
			continue
		}
		u, selector := user{container: c}, c.selector(&log)
		for _, n := range needs {
			if c.hasByRequest(n.hostPath) {
				continue
			}
			r := byOffer[key(n.Offer)]
			if r == nil {
				r = &Resource{Offer: n.Offer, At: c.at(), Name: nameFor(c, n, len(needs)), HostPath: n.hostPath}
				byOffer[key(n.Offer)], plan.Resources = r, append(plan.Resources, r)
			}
			for _, doubt := range n.doubts {
				r.Doubts.Warnf(c.at(), "%s", doubt)
			}
			if !slices.Contains(u.given, r) {
				r.selectors, r.NodeNames, r.anyNode = append(r.selectors, selector), append(r.NodeNames, c.nodeName), r.anyNode || !isNodeName(c.nodeName)
				usersOf[key(n.Match)] += c.replicas
				u.given = append(u.given, r)
			}
		}
		plan.users = append(plan.users, u)
	}
	for _, r := range plan.Resources {
		r.finish(usersOf[key(r.Match)])
	}
	return plan, log
}

// finish takes the users of the device under any name, since a node counts them all against each Rule's shares.
func (r *Resource) finish(users int) {
	r.Users, r.NodeSelector = users, covering(r.selectors)
	if r.NodeNames = slices.Compact(slices.Sorted(slices.Values(r.NodeNames))); r.anyNode {
		r.NodeNames = nil
	}
	// Twice as many lets each pod be replaced by a rolling update.
	if shareable.MatchString(r.HostPath) {
		users *= 2
	}
	if users > 1 {
		r.Shares = min(users, ruleset.MaxShares)
	}
}

func key[T hostdev.Offer | []device.Match](value T) string {
	data, _ := json.Marshal(value) // Strings and their collections always encode.
	return string(data)
}

func isNodeName(name string) bool { return validation.IsDNS1123Subdomain(name) == nil }

// nameFor names a device after itself where its name says what it is, and otherwise after the pod.
func nameFor(c container, n need, ofContainer int) string {
	switch {
	case shareable.MatchString(n.hostPath):
		return path.Base(n.hostPath)
	case ofContainer > 1 && !strings.HasPrefix(n.hostPath, "/dev/serial/"):
		return c.owner + "-" + path.Base(n.hostPath)
	}
	return c.owner
}

func (c container) at() diag.Position {
	if i := slices.IndexFunc(c.mounts, func(m mount) bool { return isDevice(m.hostPath) }); i >= 0 {
		return yamldoc.At(c.file, c.mounts[i].volume)
	}
	return yamldoc.At(c.file, c.privileged())
}

// selector returns nil if the pod's own cannot be a Rule's. The pod keeps it all the same, and so runs where it did.
func (c container) selector(log *report.Log) *metav1.LabelSelector {
	if c.nodeName != "" && !isNodeName(c.nodeName) {
		log.Leavef(c.at(), "the nodeName of "+c.name, "%q is no node's name, so other nodes with the device offer it too; give the Rule a nodeSelector", c.nodeName)
	}
	selector, more := c.placement.Selector(c.file)
	if _, err := metav1.LabelSelectorAsSelector(selector); err != nil || more.HasErrors() {
		log.Leavef(c.at(), "the nodeSelector of "+c.name, "it has a variable or a mistake, so every node with the device offers it; give the Rule a nodeSelector")
		return nil
	}
	log.Add(more)
	return selector
}

// covering returns a narrow selector that picks every node which any of these does, or nil for all nodes.
func covering(selectors []*metav1.LabelSelector) *metav1.LabelSelector {
	if !slices.ContainsFunc(selectors, func(s *metav1.LabelSelector) bool { return !reflect.DeepEqual(s, selectors[0]) }) {
		return selectors[0]
	}
	values, selectedBy := map[string][]string{}, map[string]int{}
	for _, s := range selectors {
		for key, allowed := range allowedValues(s) {
			values[key] = append(values[key], allowed...)
			selectedBy[key]++
		}
	}
	var common []metav1.LabelSelectorRequirement
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if slices.Sort(values[key]); selectedBy[key] == len(selectors) {
			common = append(common, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: slices.Compact(values[key])})
		}
	}
	if common == nil {
		return nil
	}
	return &metav1.LabelSelector{MatchExpressions: common}
}

func allowedValues(s *metav1.LabelSelector) map[string][]string {
	if s == nil {
		return nil
	}
	allowed := map[string][]string{}
	for _, e := range s.MatchExpressions {
		if e.Operator == metav1.LabelSelectorOpIn {
			allowed[e.Key] = e.Values
		}
	}
	for key, value := range s.MatchLabels {
		allowed[key] = []string{value}
	}
	return allowed
}
