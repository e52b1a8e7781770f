package nodecache

import (
	"iter"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

const (
	// AcceptanceLifetime is how long one dry run answers for every node that starts the same pod.
	AcceptanceLifetime = time.Minute
	// refusalGrace gives the nodes that a refusal concerns the time to say so in their status.
	refusalGrace = 10 * time.Second
)

// Pod is a pod to create, really or as a dry run.
type Pod struct {
	*corev1.Pod
	Kind rollout.PodKind
}

// podAnswer is what the API server last said to a kind of pod.
type podAnswer struct {
	at time.Time
	// refused is the pod, if the answer was no.
	refused *corev1.Pod
}

// dryRunsDue renders the dry runs that no recent answer covers.
func (c *Cache) dryRunsDue(dryRuns []rollout.DryRun) []Pod {
	var pods []Pod
	for _, dryRun := range dryRuns {
		kind := rollout.KindOf(dryRun.Task)
		answer, answered := c.podAnswers[kind]
		recent := answered && !dryRun.BeforeDrain && c.now().Sub(answer.at) < AcceptanceLifetime
		// A pod that is known to be refused is not tried here: the planner has seen the refusal, and goes on regardless.
		if answer.refused == nil && !recent {
			pods = append(pods, Pod{c.planner.DryRunPod(dryRun.Task), kind})
		}
	}
	return pods
}

// DryRunsOf returns the dry run that would show why a DaemonSet lacks pods, unless one was made a moment ago.
func (c *Cache) DryRunsOf(daemonSet string) []Pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	if rev := c.revisions[daemonSet]; rev != nil {
		return c.dryRunsDue([]rollout.DryRun{{Task: rollout.DaemonSetPod(rev)}})
	}
	return nil
}

// SetPodError records why the API server refuses a pod, or with "" that it accepts it.
// The first refusal's message is kept until the pod is accepted. When the answer changes, the affected nodes are planned again.
func (c *Cache) SetPodError(pod Pod, message string) (changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasRefused := c.podErrors[pod.Kind] != ""
	switch {
	case message != "" && !wasRefused:
		// A pod of the real name may still be terminating when this one is tried again.
		retry := *pod.Pod
		retry.Name = strings.TrimSuffix(pod.Name, rollout.DryRunSuffix) + rollout.DryRunSuffix
		c.podAnswers[pod.Kind] = podAnswer{at: c.now(), refused: &retry}
		c.podErrors[pod.Kind] = message
		c.enqueueNodesOf(pod.Kind)
	case message == "" && wasRefused:
		// What has let one node's pod in has probably done so for all.
		for kind := range c.podErrors {
			if kind.Rule == pod.Kind.Rule && kind.Revision == pod.Kind.Revision && kind.Operation == pod.Kind.Operation {
				c.forgetRefusal(kind)
			}
		}
	}
	if message == "" && pod.Kind.Node == "" {
		c.podAnswers[pod.Kind] = podAnswer{at: c.now()}
	}
	return wasRefused != (message != "")
}

// RefusedPods returns some of the pods to try again, chosen at random. It forgets the refusals that no node waits on.
func (c *Cache) RefusedPods() []Pod {
	const most = 20
	c.mu.Lock()
	defer c.mu.Unlock()
	var pods []Pod
	for kind := range c.podErrors {
		answer := c.podAnswers[kind]
		if c.now().Sub(answer.at) >= refusalGrace && !c.isAwaited(kind) {
			c.forgetRefusal(kind)
		} else if len(pods) < most {
			pods = append(pods, Pod{answer.refused, kind})
		}
	}
	return pods
}

func (c *Cache) forgetRefusal(kind rollout.PodKind) {
	delete(c.podErrors, kind)
	delete(c.podAnswers, kind)
	c.enqueueNodesOf(kind)
}

// nodesOf yields the nodes that a kind of pod may be for.
func (c *Cache) nodesOf(kind rollout.PodKind) iter.Seq2[string, *entry] {
	if kind.Node == "" {
		return maps.All(c.entries)
	}
	return func(yield func(string, *entry) bool) {
		if e := c.entries[kind.Node]; e != nil {
			yield(kind.Node, e)
		}
	}
}

func (c *Cache) isAwaited(kind rollout.PodKind) bool {
	for _, e := range c.nodesOf(kind) {
		if progress := e.node.State.Rules[kind.Rule]; progress.Reason == state.PodRejected || progress.Health.Reason == state.PodRejected {
			return true
		}
	}
	return false
}

func (c *Cache) enqueueNodesOf(kind rollout.PodKind) {
	for name := range c.nodesOf(kind) {
		c.enqueueNode(name)
	}
}
