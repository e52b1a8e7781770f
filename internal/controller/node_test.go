package controller

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// script answers as an API server would at moments that a real one cannot be made to have.
type script struct {
	holder    string
	renewed   time.Time
	patchCode int
	pods      []corev1.Pod

	mu     sync.Mutex
	writes []string
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	var body any = struct{}{}
	switch path := r.URL.Path; {
	case r.Method != http.MethodGet:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.writes = append(s.writes, path)
		if r.Method == http.MethodPatch {
			w.WriteHeader(s.patchCode)
		}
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

// scriptedLeader is "me", and has the outdated nodes a and b.
func scriptedLeader(t *testing.T, s *script) (*leader, *testFleet) {
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	client := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1})
	l := newLeader(client, Config{Render: render.Options{Namespace: "hwrules"}, Identity: "me", LeaseDuration: time.Hour}, newMonitor())
	f := outdatedFleet(t, "a", "b")
	l.fleet, l.recorder, l.depose = f.fleet, &record.FakeRecorder{}, func() {}
	l.tenure.renewed = time.Now()
	l.caches = caches{
		pods:       cache.NewIndexer(cache.MetaNamespaceKeyFunc, podIndexers),
		daemonSets: cache.NewStore(cache.MetaNamespaceKeyFunc),
	}
	return l, f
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
			l, f := scriptedLeader(t, c.script)
			if err := l.syncNode(t.Context(), "a"); err == nil {
				t.Error("no error, so no retry")
			}
			if sent := c.script.wrote("/api/v1/nodes/a"); sent != c.sent {
				t.Errorf("the grant was sent: %t, want %t", sent, c.sent)
			}
			if f.inDoubt() == c.free {
				t.Errorf("a write is in doubt: %t", f.inDoubt())
			}
			f.wantSlot("b", c.free)
		})
	}
}

func TestARefusedRetryDoesNotFreeTheSlotOfALostWrite(t *testing.T) {
	l, f := scriptedLeader(t, &script{holder: "me", renewed: time.Now(), patchCode: http.StatusForbidden})
	f.wantSlot("a", true)
	if err := l.syncNode(t.Context(), "a"); err == nil {
		t.Error("no error, so no retry")
	}
	f.wantSlot("b", false)
}

func TestEvictionNeedsTheLeaseAndAStateThatIsCertain(t *testing.T) {
	for name, c := range map[string]struct {
		holder                   string
		inDoubt, evicts, deposed bool
	}{
		"the leader":                  {holder: "me", evicts: true},
		"a former leader":             {holder: "other", deposed: true},
		"a release that may yet land": {holder: "me", inDoubt: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := &script{holder: c.holder, renewed: time.Now(), pods: []corev1.Pod{{
				ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: "user"},
				Spec:       corev1.PodSpec{NodeSelector: map[string]string{"ready.hwrules.io/driver": "true"}},
			}}}
			l, f := scriptedLeader(t, s)
			deposed := false
			l.depose = func() { deposed = true }

			// Store the node as it is in mid-drain, so that no write to it comes before the eviction.
			f.confirm(later(f.wantSlot("a", true).next))
			node, _ := f.node("a")
			in, err := l.gather(t.Context(), node)
			if err != nil {
				t.Fatal(err)
			}
			draining, err := f.decide(in)
			if err != nil {
				t.Fatal(err)
			}
			f.confirm(later(draining.next))
			if c.inDoubt {
				f.members["a"].claims, f.members["a"].claimedAt = []state.Node{{}}, time.Now()
			}

			err = l.syncNode(t.Context(), "a")
			if evicts := s.wrote("/api/v1/namespaces/apps/pods/user/eviction"); evicts != c.evicts || deposed != c.deposed {
				t.Errorf("evicted: %t, deposed: %t (error %v); want %t and %t", evicts, deposed, err, c.evicts, c.deposed)
			}
		})
	}
}

func TestAFormerLeaderDeletesNoDaemonSet(t *testing.T) {
	const name = "hwrules-driver-unused"
	for holder, want := range map[string]bool{"me": true, "other": false} {
		s := &script{holder: holder, renewed: time.Now()}
		l, _ := scriptedLeader(t, s)
		l.daemonSets.intact[name] = nil
		err := l.syncDaemonSet(t.Context(), name)
		if got := s.wrote("/apis/apps/v1/namespaces/hwrules/daemonsets/" + name); got != want {
			t.Errorf("with the lease held by %s, deleted: %t (error %v)", holder, got, err)
		}
	}
}
