package lab_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/test/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

func TestEachWorkerHasItsOwnFeatureFiles(t *testing.T) {
	const key = "feature.node.kubernetes.io/owner"
	c := lab.Shared(t)
	_, err := c.StartNFDMaster(t.Context())
	lab.Check(t, err)
	for _, node := range []string{"a", "b"} {
		lab.Check(t, c.AddNode(t.Context(), node, nil))
		worker, err := c.StartNFDWorker(node)
		lab.Check(t, err)
		lab.Check(t, os.WriteFile(filepath.Join(worker.FeaturesDir, "owner"), []byte(key+"="+node), 0o644))
		lab.Check(t, worker.Restart())
	}
	lab.Eventually(t, time.Minute, c.NodeLabel("a", key, "a"))
	lab.Eventually(t, time.Minute, c.NodeLabel("b", key, "b"))
}

// Tests of silence count writes, so they would pass if the audit log missed any.
func TestWritesAreAuditedAcrossARestart(t *testing.T) {
	c := lab.Shared(t)
	account, err := c.ServiceAccount(t.Context(), "default", "default")
	lab.Check(t, err)
	start := time.Now()
	write := func() {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "refused"}}
		_, err := account.Client.CoreV1().ConfigMaps("default").Create(t.Context(), object, metav1.CreateOptions{})
		if !apierrors.IsForbidden(err) {
			t.Fatalf("an account without a role got %v, want Forbidden", err)
		}
	}
	write()
	lab.Check(t, c.APIServer.Restart())
	write()

	lab.Eventually(t, 10*time.Second, func() error {
		writes, err := c.Writes(account.User, start)
		if err == nil && (len(writes) != 2 || writes[0].Resource != "configmaps" || writes[1].Code != 403) {
			return fmt.Errorf("writes are %v, want two refused ConfigMaps", writes)
		}
		return err
	})
}
