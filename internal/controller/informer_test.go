package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/controller/nodecache/cachetest"
)

// The lab's etcd is too old for streamed lists, which most clusters serve. test/cluster covers paged ones.
func TestAStreamedListIsTrimmed(t *testing.T) {
	const count = 3
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); query.Get("sendInitialEvents") != "true" || query.Get("resourceVersion") != "" {
			t.Errorf("asked for %s; want a consistent streamed list", r.URL)
		}
		w.Header().Set("Content-Type", "application/json")
		send := func(kind string, meta metav1.ObjectMeta) {
			meta.ResourceVersion = "5"
			node := &corev1.Node{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, ObjectMeta: meta}
			_ = json.NewEncoder(w).Encode(metav1.WatchEvent{Type: kind, Object: runtime.RawExtension{Object: node}})
		}
		for i := range count {
			send("ADDED", metav1.ObjectMeta{Name: fmt.Sprint("n", i)})
		}
		send("BOOKMARK", metav1.ObjectMeta{Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"}})
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	nodes := cachetest.New(t)
	client := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}).CoreV1().RESTClient()
	_, watch := informer[corev1.Node]{client: client, resource: "nodes", trim: nodecache.Trim, changed: nodes.Observe}.create()
	go watch.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), watch.HasSynced) {
		t.Fatal("the informer never filled")
	}
	for i := range count {
		if _, known := nodes.Node(fmt.Sprint("n", i)); !known {
			t.Errorf("the cache lacks node %d of %d", i, count)
		}
	}
}
