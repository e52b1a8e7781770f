package lab

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
)

// controlPlane names the directory of .tools that has the API server, the scheduler and the controller manager.
func controlPlane() string {
	if which := os.Getenv("HWRULES_LAB_KUBERNETES"); which != "" {
		return "kubernetes-" + which
	}
	return "kubernetes"
}

var kubernetesVersion = sync.OnceValues(func() (*version.Version, error) {
	if err := Installed(controlPlane()); err != nil {
		return nil, err
	}
	out, err := Output(exec.Command(Tool("kube-scheduler"), "--version"))
	if err != nil {
		return nil, err
	}
	return version.ParseGeneric(strings.TrimPrefix(strings.TrimSpace(out), "Kubernetes "))
})

// KubernetesAtLeast reports whether the lab's control plane has a version such as "1.34", or a later one.
func KubernetesAtLeast(t testing.TB, least string) bool {
	t.Helper()
	running, err := kubernetesVersion()
	Check(t, err)
	return running.AtLeast(version.MustParseGeneric(least))
}

// NeedKubernetes skips the test on an earlier version.
func NeedKubernetes(t testing.TB, least string) {
	t.Helper()
	if !KubernetesAtLeast(t, least) {
		t.Skipf("needs Kubernetes %s or later", least)
	}
}
