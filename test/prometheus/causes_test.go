package prometheus_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// Each of these brings about what an alert is for, sees it fire, and mends it.

func (s *story) withoutRights() {
	s.eventually(s.NodeLabel("production", label.ReadyPrefix+"driver", "true"), s.fires("NotScraped: no metrics"))
	s.stays(2*pendingFor, s.fires("NotScraped: no metrics"))
	s.kubectl("create clusterrole discover --verb=get,list,watch --resource=pods")
	s.kubectl("create clusterrolebinding discover --clusterrole=discover --serviceaccount=monitoring:prometheus")
}

func (s *story) badDriver() {
	s.fleet.Alter("canary", func(h *kubelets.Host) { h.BadImage = "accel:bad" })
	s.roll("accel:bad", "0s")
	s.eventually(s.fires("NodesFailed: Rule driver has failed on 1 nodes", "PoolFull: Pool canary", "EditNotPromoted: Pool production"))
	s.roll("accel:1", "0s")
}

func (s *story) missingImage() {
	s.fleet.Alter("canary", func(h *kubelets.Host) { h.MissingImage = "typo" })
	s.roll("typo", "0s")
	s.eventually(s.fires("NodesHeld: Rule driver is held on 1 nodes", "EditNotPromoted: Pool production"))
	s.roll("accel:1", "0s")
}

func (s *story) blockedDrain() {
	s.kubectl("create -f testdata/protected-user.yaml")
	s.kubectl("wait -n default poddisruptionbudget/user --for=jsonpath={.status.currentHealthy}=1 --timeout=2m")
	s.roll("accel:2", "0s")
	s.eventually(s.fires("RolloutStalled: Rule driver", "PoolFull: Pool production"))
	s.kubectl("delete -f testdata/protected-user.yaml")
}

func (s *story) soak() {
	s.roll("accel:3", "1h")
	s.eventually(s.prometheus.gives(`max(hwrules_pool_waiting_edits{reason="Soaking"})`, "1"), s.fires())
	s.stays(lookback+2*pendingFor, s.fires())
	s.roll("accel:3", "0s")
	s.eventually(s.prometheus.gives(`max(hwrules_revision_nodes{pool="production",version="accel:3"})`, "1"))
}

func (s *story) noCanary() {
	module := "driver: {modules: [{name: other}]}"
	s.put("other", docs.Rule("other", "nodeSelector: {matchLabels: {stage: production}}", module))
	s.eventually(s.fires("EditHasNoCanary: pool production"))
	s.put("other", docs.Rule("other", "nodeSelector: {matchExpressions: [{key: stage, operator: Exists}]}", module))
}

func (s *story) brokenFile() {
	s.put("stick", "kind: [Rule")
	s.eventually(s.fires("DocumentErrors: have errors"))
	s.put("stick", docs.Rule("stick", "when: hasDevice('conbee')", "expose: {device: conbee, nodes: [tty]}"))
}

// lostDevice writes the labels that NFD does.
func (s *story) lostDevice() {
	const stick, lost = label.DevicePrefix + "conbee", label.LostPrefix + "stick"
	s.kubectl("label nodes canary production " + stick + "=true")
	s.eventually(s.NodeLabel("production", label.ReadyPrefix+"stick", "true"))
	s.kubectl("label node production " + stick + "- " + lost + "=1")
	s.eventually(s.fires("DeviceLost: 1 devices of rule stick"))
	s.stays(lookback+2*pendingFor, s.fires("DeviceLost: 1 devices of rule stick"))
	s.kubectl("label node production " + stick + "=true " + lost + "-")
}

// faultyDevice does so too.
func (s *story) faultyDevice() {
	const faulty = label.FaultyPrefix + "conbee"
	s.kubectl("label node production " + faulty + "=2 " + label.Attention + "=any")
	s.eventually(s.fires("DeviceFaulty: 2 devices of Device conbee"))
	s.kubectl("label node production " + faulty + "- " + label.Attention + "-")
}

func (s *story) badWebhook() {
	var delay atomic.Int64
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			time.Sleep(time.Duration(delay.Load()))
			review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
			_ = json.NewEncoder(w).Encode(review)
		}
	}))
	defer webhook.Close()
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw}))
	lab.Check(s.t, s.Apply(fill(s.t, "node-webhook.yaml", "$URL", webhook.URL, "$CA", ca)))
	// The controller puts this label back, so it always has a write to make.
	busy := func(check func() error) func() error {
		return func() error {
			unlabel := []byte(`{"metadata": {"labels": {"` + label.ReadyPrefix + `other": null}}}`)
			_, err := s.Client.CoreV1().Nodes().Patch(s.t.Context(), "production", types.MergePatchType, unlabel, metav1.PatchOptions{})
			return errors.Join(err, check())
		}
	}

	delay.Store(int64(2100 * time.Millisecond))
	s.stays(lookback+2*pendingFor, busy(s.fires()))
	delay.Store(int64(5500 * time.Millisecond))
	s.eventually(busy(s.fires("ReconcileSlow: over 5 seconds")))
	webhook.Close()
	s.eventually(busy(s.fires("ReconcileErrors: keeps meeting errors")))
	s.kubectl("delete validatingwebhookconfiguration nodes")
}

func (s *story) noController() {
	s.kubectl("scale -n " + namespace + " deployment/hwrules-controller --replicas=0")
	s.eventually(s.fires("NoLeader: No hwrules controller"))
	// By then its last sample is out of the alert's range.
	s.stays(lookback+2*pendingFor, s.fires("NoLeader: No hwrules controller"))
	s.kubectl("scale -n " + namespace + " deployment/hwrules-controller --replicas=1")
}
