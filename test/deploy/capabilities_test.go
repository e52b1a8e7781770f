package deploy_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/test/internal/lab"
)

const monitoringAPI = "monitoring.coreos.com/v1"

func hasKind(manifests, kind string) bool { return strings.Contains(manifests, "\nkind: "+kind+"\n") }

func TestThePoliciesAreLeftOutOnlyWhereTheClusterIsKnownToLackThem(t *testing.T) {
	const (
		// Argo CD passes the cluster's kinds like this.
		listed   = "--api-versions=apps/v1/Deployment "
		policies = "--api-versions=admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy "
	)
	for flags, want := range map[string]bool{
		"":                                    true,
		"--kube-version=1.20.0":               true,
		"--kube-version=1.30":                 true,
		"--kube-version=v1.37.0-gke.1":        true,
		"--kube-version=1.29":                 false,
		"--kube-version=v1.22.17-eks-0a21954": false,
		listed:                                false,
		listed + policies:                     true,
	} {
		manifests := chart(t, strings.Fields(flags)...)
		expect(t, "the policies with "+flags, hasKind(manifests, "ValidatingAdmissionPolicy"), want)
		expect(t, "a word of their absence with "+flags, strings.Contains(manifests, "policies are left out"), !want)
	}
}

func TestAClusterWithoutEvictionsIsRefused(t *testing.T) {
	_, err := tryChart(t, "--kube-version=1.21.14")
	refusal(t, err, "kubeVersion")
}

func TestWithoutAClusterTheManifestsNameTheFlagsForWhatTheyLack(t *testing.T) {
	plain := chart(t)
	for api, object := range map[string]string{openShiftAPI: "name: hwrules-nodes-scc", monitoringAPI: "kind: PodMonitor"} {
		expect(t, "a word of "+api, strings.Contains(plain, "--api-versions "+api), true)
		expect(t, object+" without the flag", strings.Contains(plain, object), false)
		expect(t, object+" with it", strings.Contains(chart(t, "--api-versions", api), object), true)
	}
	_, err := renderChart(t, wholeChart(t), "--is-upgrade", "--set", "nfd.enabled=true")
	lab.Check(t, err)
}

func TestMonitoringHasOnlyTheKindsThatTheClusterServes(t *testing.T) {
	manifests := chart(t, "--api-versions", "apps/v1/Deployment,"+monitoringAPI+","+monitoringAPI+"/PrometheusRule")
	expect(t, "the PodMonitor and the alerts", []bool{hasKind(manifests, "PodMonitor"), hasKind(manifests, "PrometheusRule")}, []bool{false, true})
	expect(t, "when turned off", hasKind(chart(t, "--api-versions", monitoringAPI, "--set", "monitoring.enabled=false"), "PrometheusRule"), false)
}

func TestTheChartCanBeAnothersDependency(t *testing.T) {
	umbrella := t.TempDir()
	lab.Check(t, errors.Join(
		os.CopyFS(filepath.Join(umbrella, "charts/hwrules"), os.DirFS(wholeChart(t))),
		os.WriteFile(filepath.Join(umbrella, "Chart.yaml"),
			[]byte(`{apiVersion: v2, name: platform, version: 1.0.0, dependencies: [{name: hwrules, version: "*", condition: hwrules.enabled}]}`), 0o644),
	))
	render := func(values string) string {
		manifests, err := renderChart(t, umbrella, "--set", "global.cluster=home,hwrules.image="+image+","+values)
		lab.Check(t, err)
		return manifests
	}
	expect(t, "the controller", controllerPod(t, render("hwrules.enabled=true")), controllerPod(t, chart(t)))
	expect(t, "NFD by default", strings.Contains(render("hwrules.enabled=true"), "hwrules-nfd-worker"), false)
	expect(t, "NFD when asked for", strings.Contains(render("hwrules.enabled=true,hwrules.nfd.enabled=true"), "hwrules-nfd-worker"), true)
	expect(t, "what is left when it is off", strings.TrimSpace(render("hwrules.enabled=false,hwrules.nfd.enabled=true")), "")

	_, err := tryChart(t, "--set", "enabled=false")
	refusal(t, err, "condition: hwrules.enabled")
}
