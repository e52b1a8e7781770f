package node_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/install"
)

func TestTheControllersPodRefusesABrokenFile(t *testing.T) {
	n := alone(t)
	n.await(func() error {
		_, err := n.Client.CoreV1().ConfigMaps(install.Namespace).Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: "broken", Labels: map[string]string{label.Rules: "true"}},
			Data:       map[string]string{"broken.yaml": "kind: Ruler"},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if got := fmt.Sprint(err); !strings.Contains(got, "denied the request") {
			return fmt.Errorf("the API server answered %s, want the webhook's refusal", got)
		}
		return nil
	})
}
