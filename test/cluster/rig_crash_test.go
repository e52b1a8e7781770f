package cluster_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// slotFreed stands for the write that ends a change.
const slotFreed state.Step = "slot freed"

// crasher sits between the controller and the API server. It kills the controller at the worst moment:
// when a step is stored, but the controller has neither heard so nor done its work.
type crasher struct {
	upstream http.RoundTripper

	mu         sync.Mutex
	controller *lab.Controller
	due        []state.Step
	err        error
}

// accountTransport reaches the API server with the controller's rights.
func (r *rig) accountTransport() http.RoundTripper {
	transport, err := rest.TransportFor(r.account.Config)
	r.check(err)
	return transport
}

// kubeconfigThrough returns a kubeconfig whose requests all pass through the transport.
func (r *rig) kubeconfigThrough(transport http.RoundTripper) string {
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(&url.URL{Scheme: "https", Host: lab.Loopback(r.Port)})
		},
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	})
	r.t.Cleanup(server.Close)

	kubeconfig := filepath.Join(r.t.TempDir(), "kubeconfig")
	r.check(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: server.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy"}},
		CurrentContext: "proxy",
	}, kubeconfig))
	return kubeconfig
}

func (r *rig) startCrashingController() *crasher {
	c := &crasher{upstream: r.accountTransport()}
	controller, err := r.StartController(r.kubeconfigThrough(c), r.namespace, "--lease-duration", "3s")
	r.check(err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.controller, r.controller = controller, controller

	r.t.Cleanup(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.due) > 0 {
			r.t.Errorf("no node reached %v, so the controller was not killed there", c.due)
		}
		if c.err != nil {
			r.t.Error(c.err)
		}
		c.due = nil
		controller.Kill()
	})
	return c
}

// killAfter kills and restarts the controller once for each step, when a node next enters it.
func (c *crasher) killAfter(steps ...state.Step) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due = append(c.due, steps...)
}

func (c *crasher) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodPatch || !strings.HasPrefix(request.URL.Path, "/api/v1/nodes/") {
		return c.upstream.RoundTrip(request)
	}
	patch, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	// As on a real network, a write that has been sent outlives its sender.
	request = request.WithContext(context.WithoutCancel(request.Context()))
	request.Body = io.NopCloser(bytes.NewReader(patch))
	response, err := c.upstream.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusOK {
		c.stored(stepOf(patch))
	}
	return response, err
}

func (c *crasher) stored(step state.Step) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.due, step); i >= 0 {
		c.due = slices.Delete(c.due, i, i+1)
		c.controller.Kill()
		c.err = errors.Join(c.err, c.controller.Start())
	}
}

func stepOf(patch []byte) state.Step {
	var node corev1.Node
	if json.Unmarshal(patch, &node) != nil {
		return ""
	}
	if progress, _ := state.Parse(node.Annotations[label.StateAnnotation]); progress.Disruption != nil {
		return progress.Disruption.Step
	}
	if bytes.Contains(patch, []byte(`"taints"`)) {
		return slotFreed
	}
	return ""
}
