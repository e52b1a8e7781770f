package sim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/hwrules/hwrules/internal/config/lastgood"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/hostmodel"
)

// world is the cluster as it really is.
type world struct {
	now        time.Time
	serial     int
	documents  documents
	nodes      []*node
	files      ruleFiles
	daemonSets map[string]*daemonSet
	configMaps kube.Store[corev1.ConfigMap]
	// deletedByHand names the DaemonSets that a script has removed.
	deletedByHand map[string]bool
	// terms counts the controllers, and pausedLeader is one that has lost the lead without knowing.
	controller, pausedLeader                          *controller
	terms                                             int
	sabotage                                          sabotage
	daemonSetWorkerStalls, formerLeaderWroteDaemonSet bool
	// inFlight are the writes that have yet to land.
	inFlight []*write
	// image is hwrules' own.
	image string
	// crashing names the rules whose pods never become ready.
	crashing map[string]bool
	// policy is what admission refuses.
	policy policy
	// provenAt says when each edition of a rule was first seen to be well on the canary.
	provenAt   map[string]time.Time
	everStaged bool
	// fleet, if set, has files and invariants in place of documents and checkWrite.
	fleet *fleet
	// forces is set by a script whose rule has rollout.force.
	forces bool
	// everDeleted is about the file of the driver daemon.
	everDeleted bool
	// violations are the invariants found broken, and log is the story that led there.
	violations, log []string
	// events are the reasons of those that the controller has recorded.
	events []string
}

type policy struct {
	refusesPods, refusesNodeWrites, refusesDaemonSets, refusesConfigMaps bool
	// losesDaemonSets lets a dry run pass, and then loses the request that would create one.
	losesDaemonSets bool
}

// node is a Node object, its pods and its host. Objects are replaced, never modified, so that caches can lag.
type node struct {
	name    string
	object  *corev1.Node
	pods    []*pod
	machine *hostmodel.Host
	// offline keeps a pull from ending, and full has the kubelet refuse its pod.
	offline, full bool
	// taskTime is how long a one-shot pod runs.
	taskTime time.Duration
	// protected is a PodDisruptionBudget over the user's pod.
	protected bool
	// runsBarePods has the user's next pod come without a controller.
	runsBarePods bool
	podLists     int
	// verified holds each rule, revision and boot that apply has verified; reboots counts those ordered for a host state.
	verified map[string]bool
	reboots  int
	states   map[string]rollout.Node
	// formerStates are the annotations that the controller has written, oldest first.
	formerStates []string
	// tampered is set from when another has written the controller's keys until the controller next does.
	tampered, everTampered bool
	// hasRun holds the stack's images that the node has been given.
	hasRun                            map[string]bool
	cordonedByAdmin, protectedByAdmin bool
	// everChoseAVersion is set once an annotation has overridden the driver's version.
	everChoseAVersion bool
	// cards are its devices of the Device npu, if a test plays their faults. The user's pod holds the first.
	cards []card
	// clockSkew is how far ahead its kubelet's clock is.
	clockSkew time.Duration
}

// newWorld gives each node the labels of its argument, valued "true", beside the one that says NFD runs.
func newWorld(nodes ...[]string) *world { return newWorldWith(nil, nodes...) }

func newWorldWith(f *fleet, nodes ...[]string) *world {
	w := &world{fleet: f, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), documents: newDocuments(), daemonSets: map[string]*daemonSet{}, image: "hwrules:1", provenAt: map[string]time.Time{}}
	w.configMaps = kube.Store[corev1.ConfigMap]{Store: cache.NewStore(cache.MetaNamespaceKeyFunc), Namespace: namespace}
	for i, keys := range nodes {
		n := &node{name: fmt.Sprint("n", i), machine: w.newMachine("6.1.0"), verified: map[string]bool{}, hasRun: map[string]bool{}, states: map[string]rollout.Node{}}
		n.object = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name, Labels: map[string]string{label.Scanned: "true"}}}
		for _, key := range keys {
			n.object.Labels[key] = "true"
		}
		w.nodes = append(w.nodes, n)
		w.report(n, true)
	}
	w.restartController()
	return w
}

func (w *world) presentFiles() []lastgood.File {
	if w.fleet != nil {
		return w.fleet.fleetFiles.files()
	}
	return w.documents.files()
}

func (w *world) newMachine(kernel string) *hostmodel.Host {
	host := hostmodel.New("host-"+w.nextSerial(), map[string]string{"ib_core": "map[netns_mode:1]"})
	host.Kernel, host.BadVersion, host.BrokenSource = kernel, fmt.Sprint(badVersion), brokenSource
	host.Hardware = w.answerForCards
	return host
}

func (w *world) node(name string) *node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.name == name })]
}

func (w *world) nextSerial() string {
	w.serial++
	return strconv.Itoa(w.serial)
}

func (w *world) logf(format string, args ...any) {
	w.log = append(w.log, fmt.Sprintf(format, args...))
}

func (w *world) violate(n *node, format string, args ...any) {
	w.violations = append(w.violations, n.name+": "+fmt.Sprintf(format, args...))
	w.logf("VIOLATION %s", w.violations[len(w.violations)-1])
}

// edit changes a node as its kubelet, NFD or an admin would.
func (w *world) edit(n *node, change func(*corev1.Node)) {
	next := n.object.DeepCopy()
	if next.Annotations == nil {
		next.Annotations = map[string]string{}
	}
	change(next)
	next.ResourceVersion = w.nextSerial()
	n.object = next
}

// setLabel removes the label for "".
func (w *world) setLabel(n *node, key, value string) {
	w.edit(n, func(object *corev1.Node) { setOrDelete(object.Labels, key, value) })
}

func (w *world) setAnnotation(n *node, key, value string) {
	n.everChoseAVersion = n.everChoseAVersion || (key == versionAnnotation && value != "")
	w.edit(n, func(object *corev1.Node) { setOrDelete(object.Annotations, key, value) })
}

func setOrDelete(entries map[string]string, key, value string) {
	entries[key] = value
	if value == "" {
		delete(entries, key)
	}
}

// cordon is kubectl's. On a node that hwrules has cordoned it changes nothing, so hwrules cannot know of it.
func (w *world) cordon(n *node, on bool) {
	if n.object.Annotations[label.CordonAnnotation] == "" {
		n.cordonedByAdmin = on
	}
	w.edit(n, func(object *corev1.Node) { object.Spec.Unschedulable = on })
}

// report is the kubelet's node status, or the node controller's when the node is down.
func (w *world) report(n *node, up bool) {
	w.edit(n, func(object *corev1.Node) {
		object.Status.NodeInfo = corev1.NodeSystemInfo{BootID: n.machine.BootID(), KernelVersion: n.machine.Kernel, Architecture: "amd64"}
		object.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: map[bool]corev1.ConditionStatus{true: "True", false: "Unknown"}[up]}}
	})
}

// reboot leaves pod statuses as they were, as a real one does until the kubelet gets to them.
func (w *world) reboot(n *node) {
	n.machine.Reboot()
	w.report(n, true)
}

func (n *node) state() state.Node { return n.read(n.object).State }

// read decodes each value of the state annotation only once, for speed.
func (n *node) read(object *corev1.Node) rollout.Node {
	text := object.Annotations[label.StateAnnotation]
	read, known := n.states[text]
	if !known {
		read = rollout.Read(object)
		n.states[text] = read
	}
	read.Node = object
	return read
}

// ready lists the rules whose ready label the node has.
func (n *node) ready() []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(n.state().Rules)) {
		if n.object.Labels[label.ReadyPrefix+name] == "true" {
			names = append(names, name)
		}
	}
	return names
}

// step gives every actor of a node one turn, with fresh caches, and reports whether anything changed.
func (w *world) step(n *node) bool {
	before := w.serial
	w.publishCards(n)
	w.controller.takeTurn(n)
	w.runDaemonSets(n)
	w.runKubelet(n)
	return w.serial != before || w.controller.queued(n)
}

// run steps all nodes, a second apart, until nothing happens for longer than any short wait. It reports whether that came about.
func (w *world) run() bool {
	w.controller.load()
	for idle, turns := 0, 0; turns < 1000; turns++ {
		idle++
		for _, n := range w.nodes {
			if w.documents.staged {
				w.noteScan(n)
			}
			if w.step(n) {
				idle = 0
			}
		}
		w.pass(time.Second)
		if idle > 6 {
			return true
		}
	}
	return false
}

// noteScan is the source, saying which Devices it has scanned a node with.
func (w *world) noteScan(n *node) {
	digest := ""
	if devices := w.configMaps.Named(objects.Devices); devices != nil && n.object.Labels[label.Scanned] != "" {
		digest = protocol.DevicesDigest([]byte(devices.Data[objects.DevicesKey]))
	}
	if n.object.Labels[label.ScannedWith] != digest {
		w.setLabel(n, label.ScannedWith, digest)
	}
}

func (w *world) pass(d time.Duration) {
	w.noteProvenEditions()
	w.advanceClock(d)
	w.fleet.noteEvidence()
	w.followFiles()
	w.controller.wake()
	w.fleet.noteWake()
}
