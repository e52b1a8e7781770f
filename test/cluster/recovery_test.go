package cluster_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/source/featurefile"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const conbeeResource = "hwrules.io/conbee"

func withReplicaSets() lab.Options {
	options := lean
	options.Controllers = append(slices.Clone(lean.Controllers), "replicaset-controller", "persistentvolume-binder-controller")
	return options
}

// deviceRig has NFD, ReplicaSets, and a distinct Rule for ConBees.
func deviceRig(t *testing.T) *rig {
	t.Parallel()
	r := install(t, lab.New(t, withReplicaSets()))
	r.controller = r.startController()
	_, err := r.StartNFDMaster(t.Context())
	r.check(err)
	r.put("conbee", document("Rule", "conbee", `when: "hasDevice('conbee')", expose: {device: conbee, nodes: [tty], path: /dev/zigbee, distinct: true}`))
	return r
}

// conbee returns a stick as it is enumerated under a number.
func conbee(port, serial string, number uint32) sysfs.Device {
	d := sysfstest.USB(port, "1cf1", "0030")
	d.Serial, d.ProductName = serial, "ConBee II"
	d.Nodes = []sysfs.Node{
		{Subsystem: "usb", Path: fmt.Sprintf("/dev/bus/usb/001/%03d", number), Own: true, Number: sysfs.Number{Major: 189, Minor: number - 1}},
		{Subsystem: "tty", Path: "/dev/ttyACM0", Number: sysfs.Number{Major: 166}},
	}
	return d
}

// addStickUser makes a ReplicaSet of one pod, with further fields in the pod's spec.
func (r *rig) addStickUser(name, more string) {
	r.t.Helper()
	r.check(r.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: %s, namespace: %s}, spec: {selector: {matchLabels: {app: %[1]s}}, template: {
		metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: app, resources: {limits: {%[3]s: 1}}}], %[4]s}}}}`, name, r.apps, conbeeResource, more)))
}

// awaitHolder waits until `devices` shows an app's only pod as the holder of a device with this health.
func (r *rig) awaitHolder(app, node, health string) (pod corev1.Pod) {
	r.t.Helper()
	r.eventually(func() error {
		pods := r.pods(r.apps, "app="+app)
		if len(pods) != 1 {
			return fmt.Errorf("%s has %d pods", app, len(pods))
		}
		pod = pods[0]
		return shows(r.cli(0, "devices", node), conbeeResource+" "+health+" "+r.apps+"/"+pod.Name)
	})
	return pod
}

// statusShows does not mind the exit code.
func (r *rig) statusShows(parts ...string) func() error {
	return func() error {
		p := r.startCLI("status")
		p.Wait()
		return shows(p.Log(), parts...)
	}
}

func (r *rig) keepsPod(pod corev1.Pod) func() error {
	return func() error {
		now, err := r.Client.CoreV1().Pods(pod.Namespace).Get(r.t.Context(), pod.Name, metav1.GetOptions{})
		return errors.Join(err, same("whether "+pod.Name+" is being deleted", err == nil && now.DeletionTimestamp != nil, false))
	}
}

func TestAStickThatIsCarriedToAnotherNodeTakesItsPodAlong(t *testing.T) {
	r := deviceRig(t)
	garage, attic := r.addDeviceNode("garage"), r.addDeviceNode("attic")
	stick := conbee("1-1", "DE1", 2)
	r.addStickUser("z2m", "")
	var pod corev1.Pod

	r.step("the pod waits for a stick", func() {
		r.eventually(r.statusShows("NoDevice no node that it may run on offers " + conbeeResource))
		r.cli(1, "status", "--wait", "--timeout=2s")
		r.check(garage.Plug(stick))
		pod = r.awaitHolder("z2m", "garage", "OK")
		r.check(shows(r.cli(0, "devices"), "garage 1-1 1cf1:0030 DE1 ConBee II conbee,"))
		r.cli(0, "status", "--wait")
	})

	r.step("a stick that is only gone evicts nothing", func() {
		r.check(garage.Unplug(stick))
		r.awaitHolder("z2m", "garage", "Lost")
		r.eventually(
			r.says("garage", "conbee", state.DeviceLost), measures(r.controller, `hwrules_lost_devices{rule="conbee"}`, 1),
			r.statusShows(r.apps+"/"+pod.Name+" garage "+conbeeResource+` DeviceLost 1-1 (1cf1:0030, serial "DE1") is gone`),
		)
		r.cli(1, "status", "--wait", "--timeout=2s")
		r.stays(r.keepsPod(pod))
	})

	r.step("the pod follows it", func() {
		r.check(attic.Plug(stick))
		r.eventually(r.told("Pod", pod.Name, "DeviceRecovery", `1-1 (1cf1:0030, serial "DE1") has been carried to node attic`))
		r.awaitHolder("z2m", "attic", "OK")
		r.eventually(r.runs("conbee", "attic"), measures(r.controller, `hwrules_lost_devices{rule="conbee"}`, 0))
		r.cli(0, "status", "--wait")
	})

	r.step("a pod with a volume on its node stays", func() {
		_, err := r.Kubectl("delete", "replicaset", "z2m", "-n", r.apps)
		r.check(errors.Join(err, r.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {
			capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: /data},
			nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [attic]}]}]}}}}`),
			r.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: `+r.apps+`}, spec: {
			accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)))
		r.addStickUser("stateful", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")
		pod = r.awaitHolder("stateful", "attic", "OK")
		r.check(errors.Join(attic.Unplug(stick), garage.Plug(stick)))
		const why = "has been carried to node garage, and the pod stays, because the volume of its claim data is not available there"
		r.eventually(r.told("Pod", pod.Name, "DeviceOutOfReach", why))
		r.check(shows(r.cli(1, "status"), why))
		r.stays(r.keepsPod(pod))
	})
}

func TestAStickThatFlapsCostsItsPodOneEviction(t *testing.T) {
	r := deviceRig(t)
	garage := r.addDeviceNode("garage")
	r.check(garage.Plug(conbee("1-1", "DE1", 2)))
	r.addStickUser("z2m", "")
	pod := r.awaitHolder("z2m", "garage", "OK")
	for i := range uint32(100) {
		r.check(garage.Plug(conbee("1-1", "DE1", 3+i)))
		time.Sleep(100 * time.Millisecond)
	}
	r.eventually(r.statusShows("OutOfReach", "to heal itself"))
	r.eventually(r.told("Pod", pod.Name, "DeviceRecovery", "is back, but the container began before that"))
	r.stays(r.keepsPod(r.awaitHolder("z2m", "garage", "OK")))
	r.cli(0, "status", "--wait")
	events, err := r.Client.CoreV1().Events(r.apps).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=DeviceRecovery"})
	r.check(errors.Join(err, same("evictions", len(events.Items), 1)))
}

func TestAReportThatCannotBeBelievedEvictsNothing(t *testing.T) {
	r := deviceRig(t)
	garage, attic := r.addDeviceNode("garage"), r.addDeviceNode("attic")
	const hostile = "DE1\nfeature.node.kubernetes.io/forged=true\x1b[2J"
	r.check(garage.Plug(conbee("1-1", hostile, 2)))
	r.addStickUser("z2m", "")
	pod := r.awaitHolder("z2m", "garage", "OK")

	r.step("a device's strings stay text", func() {
		var list struct{ Devices []struct{ Serial string } }
		r.cliJSON(&list, "devices", "garage")
		r.check(errors.Join(
			same("the serial", list.Devices[0].Serial, hostile), r.NodeLabel("garage", "feature.node.kubernetes.io/forged", "")(),
			shows(r.cli(0, "devices"), `DE1\nfeature.node.kubernetes.io/forged=true\x1b[2J`),
		))
	})

	// Each report would have the pod evicted, but for one thing.
	now := time.Now().UTC()
	damning := func(node string) protocol.NodeReport {
		return protocol.NodeReport{
			Version: protocol.NodeReportVersion, Node: node, BootID: garage.options.BootID, Expires: now.Add(time.Hour),
			Rules: []protocol.RuleReport{{Rule: "conbee", Devices: []protocol.ServedDevice{{
				Resource: conbeeResource, ArrivedAt: now, Absence: &protocol.Absence{LeftAt: now, Settled: true, Stale: true},
				Holders: []protocol.Holder{{Namespace: pod.Namespace, Pod: pod.Name, Container: "main"}},
			}}}},
		}
	}
	publish := func(node *deviceNode, features map[string]string) {
		node.Source.Stop()
		file := featurefile.File{Dir: node.Worker.FeaturesDir}
		content := featurefile.Content{Labels: file.Read().Labels, Features: features}
		content.Labels[label.Attention] = protocol.Checksum(fmt.Append(nil, features))
		_, err := file.Sync(content, now)
		r.check(err)
		// nfd-worker discards the events that follow another closely.
		r.eventually(func() error {
			return errors.Join(file.Touch(time.Now()), r.NodeLabel(node.name, label.Attention, content.Labels[label.Attention])())
		})
	}
	edited := func(edit func(*protocol.NodeReport)) map[string]string {
		report := damning("garage")
		edit(&report)
		return report.Features()
	}
	cut := damning("garage").Features()
	cut["hwrules-report.0"] = cut["hwrules-report.0"][:100]

	for why, features := range map[string]map[string]string{
		"is malformed": cut,
		"is larger than 256 KiB": edited(func(r *protocol.NodeReport) {
			r.Problems = slices.Repeat([]protocol.Text{protocol.Text(strings.Repeat("x", 300))}, 1000)
		}),
		"it is from another boot": edited(func(r *protocol.NodeReport) { r.BootID = "earlier" }),
		"it expired":              edited(func(r *protocol.NodeReport) { r.Expires = now.Add(-time.Minute) }),
		"is about another node":   edited(func(r *protocol.NodeReport) { r.Node = "attic" }),
		"has version 2":           edited(func(r *protocol.NodeReport) { r.Version = 2 }),
	} {
		r.step("a report of which "+why, func() {
			publish(garage, features)
			r.eventually(func() error { return shows(r.cli(0, "explain", "garage", "--cluster"), "devices: the report", why) })
			r.stays(r.keepsPod(pod))
		})
	}

	r.step("a report about another node's pod", func() {
		// The node must run the rule for its report to count at all.
		r.put("conbee", document("Rule", "conbee", `when: "true", expose: {device: conbee, nodes: [tty], path: /dev/zigbee}`))
		r.eventually(r.runs("conbee", "attic", "garage"))
		publish(attic, damning("attic").Features())
		r.eventually(func() error {
			return shows(r.cli(0, "explain", "attic", "--cluster"), pod.Name, "the node has no such pod")
		})
		r.stays(r.keepsPod(pod))
	})

	r.step("the same report from its own node evicts it", func() {
		publish(garage, damning("garage").Features())
		r.eventually(r.told("Pod", pod.Name, "DeviceRecovery"))
	})

	r.step("a rule's report that the source cannot read is named", func() {
		r.check(errors.Join(os.WriteFile(filepath.Join(attic.options.ReportsDir, "broken.json"), []byte("{"), 0o600), attic.Source.Start()))
		r.eventually(func() error {
			return shows(r.cli(0, "explain", "attic", "--cluster"), `the report of rule "broken" is left out: it is malformed`)
		})
	})
}

func TestOnlyRejectedReplicasThatAskForOurResourcesAreRemoved(t *testing.T) {
	r := newRig(t)
	r.put("conbee", document("Rule", "conbee", `when: "hasDevice('conbee')", expose: {device: conbee}`))
	r.eventually(r.statusShows("conbee"))
	// The garbage collector would remove a pod whose owner does not exist.
	r.addStickUser("owner", "")
	owner, err := r.Client.AppsV1().ReplicaSets(r.apps).Get(t.Context(), "owner", metav1.GetOptions{})
	r.check(err)
	replica, err := json.Marshal([]*metav1.OwnerReference{metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))})
	r.check(err)

	for _, pod := range []struct{ name, owners, resource, reason string }{
		{"bare", "[]", conbeeResource, "UnexpectedAdmissionError"},
		{"foreign", string(replica), "example.com/other", "UnexpectedAdmissionError"},
		{"evicted", string(replica), conbeeResource, "Evicted"},
		{"rejected", string(replica), conbeeResource, "UnexpectedAdmissionError"},
		{"out-of", string(replica), conbeeResource, "OutOf" + conbeeResource},
	} {
		r.check(r.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s, ownerReferences: %s}, spec: {
			nodeName: rebooted, containers: [{name: main, image: app, resources: {limits: {%s: 1}}}]}}`, pod.name, r.apps, pod.owners, pod.resource)))
		failed := fmt.Appendf(nil, `{"status": {"phase": "Failed", "reason": %q}}`, pod.reason)
		_, err := r.Client.CoreV1().Pods(r.apps).Patch(t.Context(), pod.name, types.MergePatchType, failed, metav1.PatchOptions{}, "status")
		r.check(err)
	}
	left := func() error {
		var names []string
		for _, pod := range r.pods(r.apps, "") {
			names = append(names, pod.Name)
		}
		return same("the pods", names, []string{"bare", "evicted", "foreign"})
	}
	r.eventually(left, r.told("Pod", "rejected", "RejectedPodRemoved", conbeeResource))
	r.stays(left)
}
