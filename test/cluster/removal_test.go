package cluster_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const controllerDeployment = "deployment/hwrules-controller"

// deployedRig has nothing installed yet. It runs a process for each pod that the controller's Deployment gets.
func deployedRig(t *testing.T) *rig {
	t.Parallel()
	options := lean
	options.Controllers = append(slices.Clone(lean.Controllers), "deployment-controller", "replicaset-controller", "namespace-controller")
	r := &rig{Cluster: lab.New(t, options), t: t, namespace: "hwrules", apps: "apps"}
	r.check(r.CreateNamespace(t.Context(), r.apps))
	r.kubelets = kubelets.Start(t.Context(), r.System.Client)
	r.addNode("a", labels{label.Scanned: "true"})
	kubelets.Controllers{Cluster: r.Cluster, Namespace: r.namespace}.Run(t)
	return r
}

func (r *rig) kubectl(args ...string) {
	r.t.Helper()
	_, err := r.Kubectl(append(args, "-n", r.namespace)...)
	r.check(err)
}

func (r *rig) helm(args ...string) {
	r.t.Helper()
	_, err := r.Helm(append(args, "-n", r.namespace)...)
	r.check(err)
}

func (r *rig) helmInstall(values string) {
	r.t.Helper()
	r.check(r.CreateNamespace(r.t.Context(), r.namespace))
	r.helm("upgrade", "--install", "hwrules", lab.Root("deploy/chart"), "--set", "image=hwrules:lab,"+values)
}

// replicas checks how many processes have ended, and that all the others could clean up.
func (r *rig) replicas(running, ended int) func() error {
	return func() error {
		logs, former := kubelets.ControllerLogs(r.Cluster)
		err := same("the controllers that run and have ended", []int{len(logs), len(former)}, []int{running, ended})
		for _, log := range logs {
			err = errors.Join(err, contains("the log", log, "ready to clean up"))
		}
		return err
	}
}

func (r *rig) leaves(want ...string) func() error {
	return func() error {
		traces, err := r.Traces(r.t.Context())
		slices.Sort(traces)
		slices.Sort(want)
		return errors.Join(err, same("what is left", traces, want))
	}
}

// blockADrain leaves node a with a driver, a user, a slot, the taint and a cordon.
func (r *rig) blockADrain(documents ...string) {
	r.t.Helper()
	r.addApp("user", "a")
	r.put("rules", append(documents, driverRule("v1", "drain: All"))...)
	r.eventually(r.loaded("v1", "a"), r.runs("driver", "a"))
	r.protect("a")
	r.put("rules", append(documents, driverRule("v2", "drain: All"))...)
	r.eventually(r.says("a", "driver", state.Draining, "PodDisruptionBudget"), r.tainted("a"))
	r.check(same("whether the node is cordoned", r.node("a").Spec.Unschedulable, true))
}

func (r *rig) leftTheHostAlone() error {
	return together([]func() error{r.loaded("v1", "a"), r.suffered(nil, "a"), r.hasApp("user", "a")})()
}

func TestOnlyARemovalCleansUp(t *testing.T) {
	r := deployedRig(t)
	values, via := "dra.enabled=true", "via: DRA"
	if !lab.KubernetesAtLeast(t, "1.34") {
		values, via = "dra.enabled=false", "resource: example.com/npu"
	}
	r.helmInstall(values)
	r.blockADrain(exposeRule(via))
	r.eventually(r.replicas(1, 0), r.runs("npu", "a"))
	pods := r.podsOfRule("driver")
	nothingIsCleaned := func() {
		r.check(errors.Join(r.tainted("a")(), r.runs("npu", "a")(), same("the driver's pod", r.podsOfRule("driver")[0].UID, pods[0].UID)))
		_, ended := kubelets.ControllerLogs(r.Cluster)
		r.check(same("whether any has cleaned up", strings.Contains(strings.Join(ended, ""), "cleaning up"), false))
	}

	r.step("an upgrade", func() {
		r.helmInstall(values + ",controller.logLevel=debug")
		r.eventually(r.replicas(1, 1))
		nothingIsCleaned()
	})
	r.step("scaling to zero", func() {
		r.kubectl("scale", controllerDeployment, "--replicas=0")
		r.eventually(r.replicas(0, 2))
		nothingIsCleaned()
		r.kubectl("scale", controllerDeployment, "--replicas=1")
		r.eventually(r.replicas(1, 2))
	})
	r.step("deleting the Deployment alone", func() {
		r.kubectl("delete", controllerDeployment)
		r.eventually(r.replicas(0, 3))
		nothingIsCleaned()
		r.helmInstall(values)
		r.eventually(r.replicas(1, 3))
	})
	r.step("replacing the Deployment and its account", func() {
		manifests, err := r.Kubectl("get", "-n", r.namespace, "serviceaccount/hwrules-controller", controllerDeployment, "-o", "yaml")
		r.check(err)
		r.kubectl("replace", "--force", "--validate=false", "-f", r.file(manifests))
		r.eventually(r.replicas(1, 4))
		nothingIsCleaned()
	})
	r.step("helm uninstall", func() {
		r.kubectl("scale", controllerDeployment, "--replicas=2")
		r.eventually(r.replicas(2, 4))
		r.helm("uninstall", "hwrules")
		r.eventually(r.leaves(), r.replicas(0, 6), r.marked("rules", ""))
		r.check(r.leftTheHostAlone())
	})
}

func TestDeletingTheKustomizationCleansUp(t *testing.T) {
	o := newOverlay(deployedRig(t))
	o.apply(workloadRule("app", "v1", everywhere))
	o.blockADrain()
	o.eventually(o.replicas(1, 0))
	o.kubectl("delete", "-k", o.dir)
	o.eventually(o.leaves())
	o.check(o.leftTheHostAlone())
}

func TestARemovalSparesADriverDaemon(t *testing.T) {
	r := deployedRig(t)
	r.helmInstall("source.enabled=false")
	r.put("rules", workloadRule("app", "v1", everywhere),
		document("Rule", "daemon", everywhere+", driver: {daemon: {spec: {containers: [{name: main, image: v1}]}}}"))
	r.eventually(r.replicas(1, 0), r.runs("app", "a"), r.runs("daemon", "a"))
	pod, daemonSet := r.podsOfRule("daemon")[0], r.daemonSets("daemon")[0]

	r.helm("uninstall", "hwrules")
	const lease = "lease.coordination.k8s.io/hwrules-controller"
	r.eventually(r.leaves("daemonset.apps/"+daemonSet.Name, "pod/"+pod.Name, lease, "node/a "+label.RulePrefix+"daemon"))
	r.check(shows(r.cli(1, "uninstall", "-n", "default"), "namespace hwrules"))
	r.check(shows(r.cli(1, "uninstall"), "runs a driver daemon on a"))
	r.kubectl("delete", "daemonset", daemonSet.Name)
	r.cli(0, "uninstall")
	r.eventually(r.leaves(lease))
}

func TestADeadControllerBlocksNoRemoval(t *testing.T) {
	o := newOverlay(deployedRig(t))
	o.apply(workloadRule("app", "v1", everywhere))
	o.blockADrain()
	o.eventually(o.replicas(1, 0))
	for _, p := range o.Processes() {
		if p.Name == "hwrules-controller" {
			p.Kill()
		}
	}
	// This returns only once the namespace has gone.
	o.kubectl("delete", "-k", o.dir, "--timeout", patience.String())
	o.check(o.tainted("a")())
	o.check(shows(o.cli(0, "uninstall"), "the labels of 1 node"))
	o.eventually(o.leaves())
	o.check(o.leftTheHostAlone())
}

func TestAControllerThatIsAppliedAgainAfterUninstallStaysIdle(t *testing.T) {
	r := deployedRig(t)
	r.helmInstall("source.enabled=false")
	r.kubectl("annotate", controllerDeployment, "argocd.argoproj.io/tracking-id=platform:apps/Deployment:hwrules/hwrules-controller")
	r.put("rules", workloadRule("app", "v1", everywhere))
	r.eventually(r.replicas(1, 0), r.runs("app", "a"))

	r.check(shows(r.cli(0, "uninstall"), "Argo CD's Application platform may start the controller again"))
	r.kubectl("scale", controllerDeployment, "--replicas=1")
	r.eventually(r.replicas(1, 1), r.runs("app"))
	r.stays(r.hasDaemonSets("app", 0))
	r.check(shows(r.cli(1, "status"), "`hwrules uninstall` has run"))

	r.kubectl("delete", "configmap/hwrules-uninstalled")
	r.eventually(r.runs("app", "a"))
}
