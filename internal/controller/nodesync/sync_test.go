package nodesync

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/daemonsets"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/lease"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/controller/nodecache/cachetest"
	"github.com/hwrules/hwrules/internal/controller/ownpods"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
)

// script answers as an API server would at moments that a real one cannot be made to have.
type script struct {
	holder    string
	renewed   time.Time
	patchCode int
	pods      []corev1.Pod
	// stalePods are those in the API server's cache.
	stalePods []corev1.Pod
	// node answers a read of that node, and podCode the creation of a pod.
	node    *corev1.Node
	podCode int

	mu     sync.Mutex
	writes []string
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	var body any = struct{}{}
	switch path := r.URL.Path; {
	case r.URL.Query().Has("dryRun"):
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		sent, _ := io.ReadAll(r.Body)
		_, _ = w.Write(sent)
		return
	case r.Method != http.MethodGet:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.writes = append(s.writes, path)
		if r.Method == http.MethodPatch {
			w.WriteHeader(s.patchCode)
		} else if path == "/api/v1/namespaces/hwrules/pods" {
			w.WriteHeader(s.podCode)
		}
	case s.node != nil && path == "/api/v1/nodes/"+s.node.Name:
		body = s.node
	case path == "/api/v1/pods" && r.URL.Query().Get("resourceVersion") == anyVersion:
		body = corev1.PodList{Items: s.stalePods}
	case path == "/api/v1/pods":
		body = corev1.PodList{Items: s.pods}
	case path == "/apis/coordination.k8s.io/v1/namespaces/hwrules/leases/hwrules-controller":
		body = coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: &s.holder, RenewTime: &metav1.MicroTime{Time: s.renewed}}}
	default:
		w.WriteHeader(http.StatusNotFound)
	}
	_ = json.NewEncoder(w).Encode(body)
}

func (s *script) wrote(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.writes, path)
}

// scriptedLeader is "me", with a renew deadline of 40 minutes, and has the outdated nodes a and b.
func scriptedLeader(t *testing.T, s *script) (*Reconciler, *cachetest.Cache) {
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	client := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1})
	nodes, queue := cachetest.New(t, "a", "b"), workqueue.NewTypedDelayingQueue[string]()
	t.Cleanup(queue.ShutDown)
	guard := &lease.Guard{Leases: client.CoordinationV1().Leases("hwrules"), Identity: "me", RenewDeadline: 40 * time.Minute, Now: time.Now, EndTerm: func() {}}
	guard.Renewed(time.Now())
	l := &Reconciler{
		Client: client.CoreV1().Nodes(), AllPods: ClusterPods{client}, Namespace: "hwrules", Nodes: nodes.Cache,
		Watched: ownpods.Store{Indexer: cache.NewIndexer(cache.MetaNamespaceKeyFunc, ownpods.Indexers)},
		OwnPods: ownpods.Writer{Client: client.CoreV1().Pods("hwrules"), Nodes: nodes.Cache, Requeue: func(time.Duration) {}},
		Drains:  &Drains{Pods: ClusterPods{client}, Nodes: nodes.Cache, NodeQueue: queue, Probes: queue, Pace: NewProbePace()},
		Lease:   guard, Events: kube.Events{Recorder: &record.FakeRecorder{}}, Queue: queue, Now: time.Now,
	}
	l.DaemonSets = &daemonsets.Reconciler{
		Client: client.AppsV1().DaemonSets("hwrules"), Watched: kube.Store[appsv1.DaemonSet]{Store: cache.NewStore(cache.MetaNamespaceKeyFunc), Namespace: "hwrules"},
		Pods: l.Watched, Nodes: nodes.Cache, Lease: guard, Queue: queue, Prepare: func(context.Context, *appsv1.DaemonSet) error { return nil }, Unneeded: func() {},
	}
	return l, nodes
}

func TestAFailedGrantFreesItsSlotOnlyIfItCannotHaveLanded(t *testing.T) {
	for name, c := range map[string]struct {
		script     *script
		sent, free bool
	}{
		"the answer is lost":     {&script{holder: "me", renewed: time.Now(), patchCode: http.StatusGatewayTimeout}, true, false},
		"the write is refused":   {&script{holder: "me", renewed: time.Now(), patchCode: http.StatusForbidden}, true, true},
		"another replica leads":  {&script{holder: "other", renewed: time.Now()}, false, true},
		"the lease is nearly up": {&script{holder: "me", renewed: time.Now().Add(-50 * time.Minute)}, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			l, nodes := scriptedLeader(t, c.script)
			if err := l.sync(t.Context(), "a"); err == nil {
				t.Error("no error, so no retry")
			}
			if sent := c.script.wrote("/api/v1/nodes/a"); sent != c.sent {
				t.Errorf("the grant was sent: %t, want %t", sent, c.sent)
			}
			if nodes.AnyPendingWrite() == c.free {
				t.Errorf("a write is in doubt: %t", nodes.AnyPendingWrite())
			}
			nodes.WantSlot("b", c.free)
		})
	}
}

func TestARefusedRetryDoesNotFreeTheSlotOfALostWrite(t *testing.T) {
	l, nodes := scriptedLeader(t, &script{holder: "me", renewed: time.Now(), patchCode: http.StatusForbidden})
	nodes.WantSlot("a", true)
	if err := l.sync(t.Context(), "a"); err == nil {
		t.Error("no error, so no retry")
	}
	nodes.WantSlot("b", false)
}

func TestEvictionNeedsTheLeaseAndAStateThatIsCertain(t *testing.T) {
	for name, c := range map[string]struct {
		holder                   string
		pending, evicts, stopped bool
	}{
		"the leader":                  {holder: "me", evicts: true},
		"a former leader":             {holder: "other", stopped: true},
		"a release that may yet land": {holder: "me", pending: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := &script{holder: c.holder, renewed: time.Now(), pods: []corev1.Pod{{
				ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: "user", OwnerReferences: []metav1.OwnerReference{{Controller: new(true)}}},
				Spec:       corev1.PodSpec{NodeSelector: map[string]string{"ready.hwrules.io/driver": "true"}},
			}}}
			l, nodes := scriptedLeader(t, s)
			stopped := false
			l.Lease.EndTerm = func() { stopped = true }

			// Store the node as it is in mid-drain, so that no write to it comes before the eviction.
			nodes.Confirm(cachetest.NextVersion(nodes.WantSlot("a", true).Next))
			node, _ := nodes.Node("a")
			in, err := l.plannerInput(t.Context(), node)
			if err != nil {
				t.Fatal(err)
			}
			draining, err := nodes.Decide(in)
			if err != nil {
				t.Fatal(err)
			}
			nodes.Confirm(cachetest.NextVersion(draining.Next))
			if c.pending {
				// The rule is deleted, the write that follows gets no answer, and the rule comes back.
				nodes.SetPlanner(rollout.New(&ruleset.Set{}, render.Options{}))
				nodes.Plan("a")
				nodes.SetPlanner(cachetest.DriverPlanner(t))
			}

			err = l.sync(t.Context(), "a")
			if evicts := s.wrote("/api/v1/namespaces/apps/pods/user/eviction"); evicts != c.evicts || stopped != c.stopped {
				t.Errorf("evicted: %t, stopped: %t (error %v); want %t and %t", evicts, stopped, err, c.evicts, c.stopped)
			}
		})
	}
}

func TestAFormerLeaderDeletesNoDaemonSet(t *testing.T) {
	const name = "hwrules-driver-unused"
	for holder, want := range map[string]bool{"me": true, "other": false} {
		s := &script{holder: holder, renewed: time.Now()}
		l, _ := scriptedLeader(t, s)
		unused := metav1.ObjectMeta{Namespace: "hwrules", Name: name, Labels: map[string]string{render.RevisionLabel: "unused"}}
		err := errors.Join(l.DaemonSets.Watched.Add(&appsv1.DaemonSet{ObjectMeta: unused}), l.DaemonSets.Sync(t.Context(), name))
		if got := s.wrote("/apis/apps/v1/namespaces/hwrules/daemonsets/" + name); got != want {
			t.Errorf("with the lease held by %s, deleted: %t (error %v)", holder, got, err)
		}
	}
}

func TestAnExpiredPendingWriteFreesItsSlotOnlyIfItDidNotLand(t *testing.T) {
	for name, c := range map[string]struct {
		age          time.Duration
		landed, free bool
	}{
		"it may yet land":  {age: nodecache.PendingWriteLifetime},
		"it never landed":  {age: nodecache.PendingWriteLifetime + time.Second, free: true},
		"it landed unseen": {age: nodecache.PendingWriteLifetime + time.Second, landed: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := &script{holder: "me", renewed: time.Now(), patchCode: http.StatusForbidden, node: cachetest.OutdatedNode("a")}
			l, nodes := scriptedLeader(t, s)
			grant := nodes.WantSlot("a", true).Next
			if c.landed {
				s.node = cachetest.NextVersion(grant)
			}
			nodes.Now = nodes.Now.Add(c.age)

			// Every new write is refused, so only the old grant can keep the slot taken.
			if err := l.sync(t.Context(), "a"); err == nil {
				t.Error("no error, so no retry")
			}
			nodes.WantSlot("b", c.free)
		})
	}
}

func TestAStaleListCanKeepADrainBlockedButCannotEndIt(t *testing.T) {
	pod := func(name string) corev1.Pod {
		return corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
	}
	for inStaleList, want := range map[string]string{"protected": "protected", "bystander": "latest"} {
		l, nodes := scriptedLeader(t, &script{pods: []corev1.Pod{pod("latest")}, stalePods: []corev1.Pod{pod(inStaleList)}})
		nodes.SetEvictionErrors("a", map[types.UID]string{"protected": "a budget says no"})
		node, _ := nodes.Node("a")
		pods, err := l.currentPods(t.Context(), node, nil)
		if err != nil || len(pods.other) != 1 || pods.other[0].Name != want {
			t.Errorf("with %s in the stale list: got %v, %v; want %s", inStaleList, pods.other, err, want)
		}
	}
}

func TestOnlyARefusedPodIsRecordedAsRefused(t *testing.T) {
	for code, refusals := range map[int]int{http.StatusForbidden: 1, http.StatusInternalServerError: 0} {
		l, nodes := scriptedLeader(t, &script{podCode: code})
		pod := nodecache.Pod{Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "undo"}}}
		err := l.OwnPods.Create(t.Context(), []nodecache.Pod{pod})
		if got := len(nodes.RefusedPods()); got != refusals || (err == nil) != (refusals > 0) {
			t.Errorf("status %d gave %d refusals and the error %v", code, got, err)
		}
	}
}
