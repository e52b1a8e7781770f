package cluster_test

import (
	"encoding/base32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

const everywhere = "nodeSelector: {}"

func TestABrokenEditChangesNothing(t *testing.T) {
	// With so short a grace, a broken file that was taken for a deleted one would show at once.
	r := newRig(t, "--delete-grace", "1ms")
	r.addNode("a", nil)
	r.put("app", workloadRule("app", "v1", everywhere))
	r.eventually(r.runs("app", "a"))
	kept, since := r.keepsPods(), time.Now()

	r.put("app", workloadRule("app", "v2", "wen: 'true'"))
	r.eventually(r.told("ConfigMap", "app", "InvalidDocument", "configmap/app/rules.yaml:5:8: ", `"wen"`))
	r.eventually(measures(r.controller, "hwrules_document_errors", 1))
	r.restartController()
	r.stays(kept, r.runsImage("app", "a", "v1"))
	r.check(same("writes", r.writesSince(since, "events", "configmaps"), nil))

	r.put("other", workloadRule("other", "v1", everywhere))
	r.addNode("b", nil)
	r.eventually(r.runs("other", "a", "b"), r.runsImage("app", "b", "v1"), kept)

	r.put("app", workloadRule("app", "v2", everywhere))
	r.eventually(r.runsImage("app", "a", "v2"), r.hasDaemonSets("app", 1), measures(r.controller, "hwrules_document_errors", 0))
}

func TestABrokenFileIsNotADeletionEvenWithoutItsLastGoodCopy(t *testing.T) {
	r := newRig(t, "--delete-grace", "1ms")
	r.addNode("a", nil)
	r.put("app", workloadRule("app", "v1", everywhere))
	r.eventually(r.runs("app", "a"))
	kept := r.keepsPods()

	r.controller.Stop()
	r.put("app", "spec: [")
	r.check(r.Client.CoreV1().ConfigMaps(r.namespace).Delete(t.Context(), objects.LastGood, metav1.DeleteOptions{}))
	r.check(r.controller.Start())
	r.eventually(r.told("ConfigMap", "app", "InvalidDocument"))
	r.stays(kept, r.runs("app", "a"))

	r.put("app", workloadRule("app", "v1", everywhere))
	r.addNode("b", nil)
	r.eventually(r.runs("app", "a", "b"), kept)
}

func TestARulesDirectoryIsReloaded(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, "--rules-dir", dir, "--delete-grace", "1s")
	r.addNode("a", nil)
	file := filepath.Join(dir, "app.yml")
	for _, image := range []string{"v1", "v2"} {
		r.check(os.WriteFile(file, []byte(workloadRule("app", image, everywhere)), 0o644))
		r.eventually(r.runsImage("app", "a", image), r.hasDaemonSets("app", 1))
	}

	r.check(os.Rename(dir, dir+".away"))
	r.addNode("b", nil)
	r.eventually(r.runsImage("app", "b", "v2"))
	r.eventually(func() error {
		lastGood, err := r.Client.CoreV1().ConfigMaps(r.namespace).Get(t.Context(), objects.LastGood, metav1.GetOptions{})
		r.check(err)
		return shows(lastGood.Data[objects.ProblemsKey], "the directory of rules cannot be read")
	})
	r.check(shows(r.cli(1, "status"), "some rule files are not in force"))
	r.check(os.Rename(dir+".away", dir))

	r.check(os.Remove(file))
	r.eventually(r.runs("app"), r.hasDaemonSets("app", 0))
}

func TestADeletedRuleLeavesAfterTheGraceAndUndoesNothing(t *testing.T) {
	const grace = 4 * time.Second
	r := newRig(t, "--delete-grace", grace.String())
	r.addNode("a", nil)
	r.addApp("user", "a")
	r.put("driver", driverRule("v1", "unload: true"))
	r.eventually(r.runs("driver", "a"))

	deleted := time.Now()
	r.check(r.Client.CoreV1().ConfigMaps(r.namespace).Delete(t.Context(), "driver", metav1.DeleteOptions{}))
	r.eventually(r.NodeLabel("a", label.RulePrefix+"driver", ""))
	if took := time.Since(deleted); took < grace {
		t.Errorf("the rule left after %s", took)
	}
	r.eventually(r.runs("driver"), r.hasDaemonSets("driver", 0), func() error {
		return same("the node's state", r.node("a").Annotations[label.StateAnnotation], "")
	})
	r.stays(r.loaded("v1", "a"), r.hasApp("user", "a"), r.suffered(nil, "a"))
}

func TestADaemonSetThatTheAPIServerRefusesChangesNothing(t *testing.T) {
	r := newRig(t)
	r.addNode("a", nil)
	r.addApp("user", "a")
	rule := func(version, priority string) string {
		return document("Rule", "driver", everywhere+`, rollout: {drain: All},
  driver: {modules: [{name: accel}], kernelMappings: [{regexp: ., image: `+version+`}]},
  workload: {spec: {priorityClassName: `+priority+`, containers: [{name: main, image: app}]}}`)
	}
	r.put("driver", rule("v1", "system-node-critical"))
	r.eventually(r.runs("driver", "a"))
	kept, since := r.keepsPods(), time.Now()

	r.put("driver", rule("v2", "Not_A_Name"))
	r.eventually(r.says("a", "driver", state.Rejected, "priorityClassName"), r.told("ConfigMap", "driver", "Rejected", "priorityClassName"))
	r.stays(kept, r.runs("driver", "a"), r.loaded("v1", "a"), r.hasApp("user", "a"), r.tainted(), r.hasDaemonSets("driver", 1))
	for _, write := range r.writesSince(since) {
		// A pull may begin before the refusal is known. It changes nothing on the node.
		if strings.Contains(write, "pods") && !strings.Contains(write, "hwrules-pull-") {
			t.Errorf("the controller touched a pod: %s", write)
		}
	}

	r.put("driver", rule("v2", "system-node-critical"))
	r.eventually(r.loaded("v2", "a"), r.runs("driver", "a"), r.tainted())
}

func TestAnEditThatCannotBeStoredIsRefusedAndTheStoredRulesServe(t *testing.T) {
	r := newRig(t)
	r.addNode("canary", inPools("canary"))
	// A pool that waits for an edit has the earlier Rule stored too, and two of these do not fit in a ConfigMap.
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, 35)
	var noise []string
	for range 16_000 {
		_, _ = random.Read(value) // It never fails.
		noise = append(noise, "x"+base32.StdEncoding.EncodeToString(value))
	}
	largeSelector := "nodeSelector: {matchExpressions: [{key: rack, operator: NotIn, values: [" + strings.Join(noise, ",") + "]}]}"
	roll := func(image string) {
		r.put("rules", pool("canary", "1"), poolWith("production", "after: canary, soak: 0s"), strings.Replace(driverRule(image), "nodeSelector: {}", largeSelector, 1))
	}
	roll("v1")
	r.cli(0, "status", "--wait")

	roll("v2")
	r.eventually(r.marked("rules", "false", "cannot be stored"), r.told("ConfigMap", "rules", "InvalidDocument", "cannot be stored"))
	r.check(shows(r.cli(1, "status", "--wait"), "configmap/rules/rules.yaml: it is not in force, because it cannot be stored"))
	r.restartController()
	r.addNode("joiner", inPools("production"))
	r.eventually(r.loaded("v1", "canary", "joiner"))

	roll("v1")
	r.eventually(r.marked("rules", "true"))
	r.cli(0, "status", "--wait")
}
