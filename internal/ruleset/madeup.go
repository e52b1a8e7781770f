package ruleset

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/expr"
	"github.com/hwrules/hwrules/internal/match"
	"github.com/hwrules/hwrules/internal/sysfs"
	"github.com/hwrules/hwrules/pkg/label"
)

// madeUp is a node that a search tries. Its labels are those that no Device writes.
type madeUp struct {
	hardware        []sysfs.Device
	labels          map[string]string
	kernel, osImage string
}

// change is one thing that could be true of a node. It adds hardware, and sets whatever else it has.
type change madeUp

func plug(sample match.Sample) change {
	c := change{hardware: hardwareOf(sample)}
	if sample.NodeName != "" {
		c.labels = map[string]string{corev1.LabelHostname: sample.NodeName}
	}
	return c
}

func (n madeUp) with(c change) madeUp {
	labels := map[string]string{}
	maps.Copy(labels, n.labels)
	maps.Copy(labels, c.labels)
	return madeUp{slices.Concat(n.hardware, c.hardware), labels, cmp.Or(c.kernel, n.kernel), cmp.Or(c.osImage, n.osImage)}
}

// facts takes the name and the architecture from their labels, so that a selector and a when cannot each have their own.
func (n madeUp) facts() *expr.Node {
	labels := n.with(change{}).labels
	return &expr.Node{Name: labels[corev1.LabelHostname], Arch: labels[corev1.LabelArchStable], Labels: labels, Kernel: cmp.Or(n.kernel, "0"), OSImage: n.osImage}
}

// gather collects the changes that a rule's own text suggests, and those of the rules that it depends on.
func (q *question) gather(r *Rule, seen map[*Rule]bool) {
	if q.spend(labelWork); seen[r] {
		return
	}
	seen[r] = true
	for _, requirement := range requirementsOf(r) {
		q.gatherLabel(requirement.Key(), append(requirement.ValuesUnsorted(), "true")...)
	}
	if r.When != nil {
		q.gatherCEL(r.When.Source(), r.When.Mentions())
	}
	for _, name := range sortedKeys(r.Spec.Mode) {
		mode := q.set.Mode(name)
		q.gatherLabel(mode.Label, mode.Spec.Values...)
	}
	for _, name := range slices.Concat(r.Requires...) {
		q.gather(q.set.Rule(name), seen)
	}
	for _, rival := range q.groups[r.Spec.Group] {
		if q.spend(1); outranks(rival, r) {
			q.gather(rival, seen)
		}
	}
}

// gatherCEL guesses from an expression's strings. A wrong guess costs only time, since the real expression judges it.
func (q *question) gatherCEL(source string, mentions expr.Mentions) {
	for _, name := range mentions.Devices {
		q.gatherDevice(name.Value)
	}
	readsLabels := strings.Contains(source, "label")
	for i, text := range mentions.Strings {
		if readsLabels {
			// A key is followed by its value, or by a default and then its value.
			q.gatherLabel(text, slices.Concat(mentions.Strings[i+1:min(i+3, len(mentions.Strings))], []string{"true"})...)
		}
		if strings.Contains(source, "node.name") {
			q.gatherLabel(corev1.LabelHostname, text)
		}
		if strings.Contains(source, "node.arch") {
			q.gatherLabel(corev1.LabelArchStable, text)
		}
		if strings.Contains(source, "kernel") {
			q.add(change{kernel: text})
		}
		if strings.Contains(source, "node.osImage") {
			q.add(change{osImage: text})
		}
	}
}

// gatherLabel lets a Device's label come only from hardware, since such labels go together: every conbee is a zigbee.
func (q *question) gatherLabel(key string, values ...string) {
	for _, name := range q.publishers[key] {
		q.gatherDevice(name)
	}
	// No rule applies where the skip label is set.
	if len(q.publishers[key]) == 0 && key != label.Skip {
		for _, value := range values {
			q.add(change{labels: map[string]string{key: value}})
		}
	}
}

func (q *question) gatherDevice(name string) {
	if _, ok := q.set.Devices[name]; !ok || slices.Contains(q.devices, q.sampler(name)) {
		return
	}
	q.devices = append(q.devices, q.sampler(name))
	for sample := range q.sampler(name).Samples() {
		if q.add(plug(sample)); q.exhausted() {
			return
		}
	}
}

func (q *question) add(c change) {
	q.spend(labelWork)
	q.changes = append(q.changes, c)
}
