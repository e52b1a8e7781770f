// Package recoverer replaces the pods that are out of their device's reach, and removes those that a reboot has left dead.
// Package recovery decides which those are. Start reading at Recoverer.SyncNode.
package recoverer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/health"
	"github.com/hwrules/hwrules/internal/rollout/recovery"
	"github.com/hwrules/hwrules/pkg/label"
)

// Pods are not watched, so a node whose report needs attention is looked at again and again, ever more seldom.
const (
	firstRecheck = 2 * time.Second
	// troubleRecheck is the longest pause while a pod is without its device.
	troubleRecheck = 30 * time.Second
	longestRecheck = 10 * time.Minute
)

// The reasons of the Events on pods.
const (
	eventEvicted    = "DeviceRecovery"
	eventNotEvicted = "DeviceOutOfReach"
	eventRemoved    = "RejectedPodRemoved"
)

// Config is all that a Recoverer shares with the rest of the controller.
type Config struct {
	Client   kubernetes.Interface
	Recorder record.EventRecorder
	// Set returns the documents in force.
	Set func() *ruleset.Set
	// Nodes and FailedPods are what the watches have shown.
	Nodes, FailedPods cache.Store
	// Evict returns the API server's refusal, if it refuses. A pod that has gone is an error.
	Evict func(context.Context, *corev1.Pod) (refusal string, err error)
	// Queue takes the names of the nodes for SyncNode.
	Queue kube.Queue
}

// Recoverer lasts for one term of leadership. Only one goroutine may call SyncNode at a time.
type Recoverer struct {
	Config

	rechecks workqueue.TypedRateLimiter[string]
	backoff  recovery.Backoff
	// told has, by node, the Events about pods that stay, so that each is recorded once.
	told map[string][]toldEvent
	// noticed is the same for the Events about sick devices.
	noticed map[string][]health.Notice

	mutex sync.Mutex
	// seen has the labels that matter of each node that has any, and troubled names the nodes whose report needs attention.
	seen     map[string]map[string]string
	troubled map[string]bool
}

type toldEvent struct {
	pod     types.UID
	message string
}

// New starts nothing.
func New(config Config) *Recoverer {
	return &Recoverer{
		Config: config, rechecks: workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRecheck, longestRecheck),
		backoff: recovery.Backoff{}, told: map[string][]toldEvent{}, noticed: map[string][]health.Notice{},
		seen: map[string]map[string]string{}, troubled: map[string]bool{},
	}
}

// Observe takes a node from the watch. It queues that node if its report has changed, and others if it may have gained their device.
func (r *Recoverer) Observe(node *corev1.Node) {
	labels := map[string]string{}
	for key, value := range node.Labels {
		if key == label.Attention || strings.HasPrefix(key, label.USBPrefix) {
			labels[key] = value
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	before := r.seen[node.Name]
	if maps.Equal(labels, before) {
		return
	}
	r.seen[node.Name] = labels
	if delete(r.troubled, node.Name); labels[label.Attention] != "" {
		r.troubled[node.Name] = true
	}
	queued := []string{node.Name}
	if labels[label.Attention] == before[label.Attention] {
		queued = slices.AppendSeq(queued, maps.Keys(r.troubled))
	}
	for _, name := range queued {
		r.rechecks.Forget(name)
		r.Queue.Add(name)
	}
}

// Forget takes a node that has been deleted.
func (r *Recoverer) Forget(node *corev1.Node) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.seen, node.Name)
	delete(r.troubled, node.Name)
	r.Queue.Add(node.Name)
}

// SyncNode judges a node's report, and acts on the findings.
func (r *Recoverer) SyncNode(ctx context.Context, name string) error {
	object, _, _ := r.Nodes.GetByKey(name) // An in-memory store does not fail.
	node, _ := object.(*corev1.Node)
	if node == nil || node.Labels[label.Attention] == "" {
		r.rechecks.Forget(name)
		delete(r.told, name)
		delete(r.noticed, name)
		return nil
	}
	inspector := Inspector{Client: r.Client, Set: r.Set()}
	for _, other := range r.Nodes.List() {
		inspector.Nodes = append(inspector.Nodes, other.(*corev1.Node))
	}
	inspection, err := inspector.Inspect(ctx, node)
	if err != nil {
		return err
	}

	if inspection.Report.Err == nil {
		r.tellOfDevices(node, health.Notices(inspection.Report.NodeReport))
	}
	pause := r.rechecks.When(name)
	if slices.ContainsFunc(inspection.Findings, func(f recovery.Finding) bool { return f.Remedy != recovery.Note }) {
		pause = min(pause, troubleRecheck)
	}
	r.Queue.AddAfter(name, pause)
	return r.act(ctx, name, inspection.Findings)
}

func (r *Recoverer) tellOfDevices(node *corev1.Node, notices []health.Notice) {
	for _, notice := range notices {
		if !slices.Contains(r.noticed[node.Name], notice) {
			kube.Events{Recorder: r.Recorder}.OnNode(node, rollout.Event{Warning: true, Reason: notice.Reason, Message: notice.Message})
		}
	}
	r.noticed[node.Name] = notices
}

func (r *Recoverer) act(ctx context.Context, node string, findings []recovery.Finding) error {
	var errs []error
	var told []toldEvent
	tell := func(pod *corev1.Pod, message string) {
		event := toldEvent{pod.UID, message}
		if told = append(told, event); !slices.Contains(r.told[node], event) {
			r.record(pod, corev1.EventTypeWarning, eventNotEvicted, message)
		}
	}
	evicted := map[types.UID]bool{}
	for _, finding := range findings {
		if finding.Remedy == recovery.NeedsPerson {
			tell(finding.Pod, finding.Message)
		}
		if evicted[finding.Pod.UID] || !r.backoff.Allows(finding, time.Now()) {
			continue
		}
		switch refusal, err := r.Evict(ctx, finding.Pod); {
		case err != nil:
			errs = append(errs, evictionError(finding.Pod, err))
		case refusal != "":
			tell(finding.Pod, finding.Message+"; "+refusal)
		default:
			evicted[finding.Pod.UID] = true
			r.backoff.Evicted(finding.Pod, time.Now())
			r.record(finding.Pod, corev1.EventTypeWarning, eventEvicted, "evicted, because "+finding.Message)
		}
	}
	r.told[node] = told
	return errors.Join(errs...)
}

// evictionError is nil for a pod that has gone by itself.
func evictionError(pod *corev1.Pod, err error) error {
	if err == nil || kube.IsGone(err) {
		return nil
	}
	return fmt.Errorf("evicting %s/%s: %w", pod.Namespace, pod.Name, err)
}

func (r *Recoverer) record(pod *corev1.Pod, kind, reason, message string) {
	slog.Info(message, "reason", reason, "node", pod.Spec.NodeName, "namespace", pod.Namespace, "pod", pod.Name)
	r.Recorder.Event(pod, kind, reason, message)
}
