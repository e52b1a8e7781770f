package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/expose"
	"github.com/hwrules/hwrules/internal/node/expose/devdir"
	"github.com/hwrules/hwrules/internal/node/expose/tracker"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// deviceNode is a simulated node whose report is real: the tracker of a rule's pod, the source and nfd-worker all run on a sysfs tree.
// It plays the kubelet's device manager, for the one exposing rule that the node has.
type deviceNode struct {
	*lab.Machine
	r            *rig
	name         string
	options      tracker.Options
	podResources *kubelets.PodResources

	// Only sync touches these.
	rulePod     types.UID
	devices     *tracker.Tracker
	stopTracker func()
	// admitted has each pod's unit, by the pod's name.
	admitted map[string]string
}

// addDeviceNode needs nfd-master.
func (r *rig) addDeviceNode(name string) *deviceNode {
	r.t.Helper()
	r.addNode(name, nil)
	machine, err := r.StartMachine(name)
	r.check(err)
	n := &deviceNode{Machine: machine, r: r, name: name, podResources: kubelets.ServePodResources(r.t), stopTracker: func() {}, admitted: map[string]string{}}
	n.options = tracker.Options{
		Sys: machine.Sysfs(), Node: name, Rescan: 200 * time.Millisecond, BootID: reportdir.BootID(),
		Dev:          devdir.Dir{Path: r.t.TempDir(), DistinctPath: r.t.TempDir(), Mknod: func(path string, _ uint32, _ int) error { return os.WriteFile(path, nil, 0o600) }},
		PodResources: n.podResources.Socket, ReportsDir: filepath.Join(machine.Worker.FeaturesDir, protocol.ReportsInFeatureDir),
	}
	r.check(os.MkdirAll(n.options.ReportsDir, 0o755))

	var running sync.WaitGroup
	running.Go(func() {
		defer func() { n.stopTracker() }()
		wait.UntilWithContext(r.t.Context(), func(ctx context.Context) {
			if err := n.sync(ctx); err != nil && ctx.Err() == nil {
				r.t.Logf("the kubelet of %s will try again: %v", name, err)
			}
		}, 300*time.Millisecond)
	})
	r.t.Cleanup(running.Wait)
	return n
}

func (n *deviceNode) sync(ctx context.Context) error {
	list, err := n.r.System.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.name})
	if err != nil {
		return err
	}
	if err := n.runRulePod(ctx, list.Items); err != nil || n.devices == nil {
		return err
	}
	var units []string
	inventory, _ := n.devices.Current()
	for _, d := range inventory.Devices {
		if n.devices.Resource.Offered(d)[0] && n.rulePod != "" {
			units = append(units, expose.UnitName(d.ID, 0))
		}
	}
	status := fmt.Appendf(nil, `{"status": {"nodeInfo": {"bootID": %q}, "capacity": {%q: "%d"}, "allocatable": {%[2]q: "%[3]d"}}}`,
		n.options.BootID, n.devices.Resource.Resource, len(units))
	_, err = n.r.System.Client.CoreV1().Nodes().PatchStatus(ctx, n.name, status)
	return errors.Join(err, n.admit(ctx, list.Items, units))
}

// runRulePod keeps a tracker running for as long as the node has the rule's pod.
func (n *deviceNode) runRulePod(ctx context.Context, pods []corev1.Pod) error {
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Labels[render.RevisionLabel] != "" })
	if i >= 0 && pods[i].UID == n.rulePod {
		return nil
	}
	n.stopTracker()
	if n.rulePod = ""; i < 0 {
		return nil
	}
	spec, err := protocol.ParseSpec(pods[i].Spec.Containers[0].Env[0].Value)
	if err != nil {
		return err
	}
	if n.devices, err = tracker.New(spec, n.options); err != nil {
		return err
	}
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	running.Go(func() { n.devices.Run(ctx) })
	n.rulePod, n.stopTracker = pods[i].UID, func() { cancel(); running.Wait() }
	return nil
}

// admit gives each new pod of the apps' namespace a free unit.
func (n *deviceNode) admit(ctx context.Context, pods []corev1.Pod, units []string) error {
	for name, unit := range n.admitted {
		if slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Name == name }) {
			units = slices.DeleteFunc(units, func(free string) bool { return free == unit })
			continue
		}
		delete(n.admitted, name)
		n.podResources.Remove(name)
	}
	for _, pod := range pods {
		if pod.Namespace != n.r.apps || n.admitted[pod.Name] != "" || len(units) == 0 {
			continue
		}
		started := fmt.Appendf(nil, `{"status": {"startTime": %q}}`, time.Now().UTC().Format(time.RFC3339))
		if _, err := n.r.System.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, started, metav1.PatchOptions{}, "status"); err != nil {
			return err
		}
		n.admitted[pod.Name], units = units[0], units[1:]
		n.podResources.Allocate(pod.Namespace, pod.Name, n.devices.Resource.Resource, n.admitted[pod.Name])
	}
	return nil
}
