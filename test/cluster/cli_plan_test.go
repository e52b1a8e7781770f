package cluster_test

import (
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

func TestPlanForetellsAnEdit(t *testing.T) {
	r := newRig(t)
	r.addNode("a", labels{"side": "left"})
	r.addNode("b", labels{"side": "right"})
	app := func(side string) string { return workloadRule("app", "v1", `when: "label('side') == '`+side+`'"`) }
	r.withDriver(app("left"))
	r.eventually(r.runs("app", "a"))

	since := time.Now()
	r.check(shows(r.cli(0, "plan", "--cluster"), "a app,driver", "b driver", "No node would change."))
	r.check(shows(r.cli(0, "plan", "--cluster", "-f", r.file(app("right"))),
		"a app lose v1 none\n", "b app gain v1 none\n", "2 nodes would change: 0 drained"))
	r.check(shows(r.cli(0, "plan", "--cluster", "-f", r.file(driverRule("v2"))),
		"Rule driver driver.kernelMappings[0].image v1 → v2", "a driver v1 → v2 drains the device's users\n", "2 drained", "0 rebooted"))
	edit := []string{app("right"), driverRule("v2", "rebootIfNeeded: true")}
	r.check(shows(r.cli(0, "plan", "--cluster", "-f", r.file(edit...)), "b driver v1 → v2 drains all pods, reboots if needed\n", "2 rebooted if needed"))
	writes, err := r.Writes(r.User, since)
	r.check(err)
	r.check(same("plan's writes", writes, nil))

	var foretold struct {
		Nodes []struct {
			Name      string
			Revisions map[string]string
		}
	}
	r.cliJSON(&foretold, "plan", "--cluster", "-f", r.file(edit...))
	r.check(same("nodes in the plan", len(foretold.Nodes), 2))
	r.put("rules", edit...)
	for _, node := range foretold.Nodes {
		for _, rule := range []string{"app", "driver"} {
			r.eventually(r.NodeLabel(node.Name, label.RulePrefix+rule, node.Revisions[rule]))
		}
	}
}

func TestPlanNamesTheEvictionsAndTheBudgetsThatTheDrainThenMeets(t *testing.T) {
	r := newRig(t)
	r.addNode("a", inPools("all"))
	r.addNode("b", inPools("all"))
	r.withDriver(pool("all", "2"))
	r.addApp("bystander", "a")
	r.protect("b")

	plan := r.cli(0, "plan", "--cluster", "-f", r.file(driverRule("v2")))
	r.check(shows(plan, "BLOCKED NOW BY\nb "+r.apps+"/user-b PodDisruptionBudget "+r.apps+"/keep\na "+r.apps+"/user-a -\n\n"))
	r.check(shows(r.cli(0, "plan", "--cluster", "-f", r.file(driverRule("v2", "drain: All"))), r.apps+"/bystander-a"))

	r.put("rules", pool("all", "2"), driverRule("v2"))
	r.eventually(r.hasApp("user", "b"), r.hasApp("bystander", "a"), r.says("b", "driver", state.Draining, "keep"))
}

func TestExplainGivesTheClausesAndTheWait(t *testing.T) {
	r := newRig(t)
	r.addNode("a", inPools("night"))
	others := []string{pool("night", "0"), workloadRule("app", "v1", `when: "kernelAtLeast('5.10') && hasDevice('conbee')"`)}
	r.withDriver(others...)
	r.put("rules", append(others, driverRule("v2"))...)
	r.eventually(r.says("a", "driver", state.PoolPaused))

	r.check(shows(r.cli(0, "explain", "a", "--cluster"),
		"pool: night", `kernelAtLeast('5.10') => true`, `hasDevice('conbee') => false`, "configmap/rules/rules.yaml",
		"images: v2", "runs v1: Ready", "now: Waiting PoolPaused since ", "pool night is paused"))
	r.check(shows(r.cli(1, "explain", "b", "--cluster"), `no node is named "b"`))
}

func TestTheContextAndNamespaceFlags(t *testing.T) {
	r := newRig(t)
	r.addNode("a", nil)
	r.withDriver()

	config, err := clientcmd.LoadFromFile(r.Kubeconfig)
	r.check(err)
	closed := lab.Loopback(lab.FreePort())
	config.Clusters["closed"] = &clientcmdapi.Cluster{Server: "https://" + closed}
	config.Contexts["closed"], config.CurrentContext = &clientcmdapi.Context{Cluster: "closed", AuthInfo: "lab"}, "closed"
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	r.check(clientcmd.WriteToFile(*config, kubeconfig))

	r.check(shows(r.cli(1, "status", "--kubeconfig", kubeconfig), closed))
	r.check(shows(r.cli(0, "status", "--kubeconfig", kubeconfig, "--context", "lab"), "a Ready"))
	r.check(shows(r.cli(0, "plan", "--cluster", "--kubeconfig", kubeconfig, "--context", "lab"), "a driver"))
	for _, command := range []string{"status", "uninstall"} {
		r.check(shows(r.cli(1, command, "-n", r.apps), "no hwrules controller has run in namespace "+r.apps))
	}
	r.check(r.runs("driver", "a")())
}
