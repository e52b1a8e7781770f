package node_test

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// putFile makes or edits a rule file of the test's own.
func (n node) putFile(name, text string) {
	n.t.Helper()
	files := n.Client.CoreV1().ConfigMaps(install.Namespace)
	file := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"hwrules.io/rules": "true"}},
		Data:       map[string]string{name + ".yaml": text},
	}
	_, err := files.Update(context.Background(), file, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = files.Create(context.Background(), file, metav1.CreateOptions{})
		n.t.Cleanup(func() { n.deleteFile(name) })
	}
	lab.Check(n.t, err)
}

func (n node) deleteFile(name string) {
	n.t.Helper()
	n.kubectl("delete", "configmap", "--ignore-not-found", "-n", install.Namespace, name)
}

// closedPool is a Pool whose window is half a day away. closeWindow puts the node into it.
func closedPool() string {
	return fmt.Sprintf(`
---
apiVersion: hwrules.io/v1alpha1
kind: Pool
metadata: {name: closed}
spec:
  nodeSelector: {matchLabels: {%sclosed: "on"}}
  windows: [{schedule: "0 %d * * *", duration: 1h}]
`, switchPrefix, time.Now().UTC().Add(12*time.Hour).Hour())
}

func (n node) closeWindow() (open func()) {
	n.t.Helper()
	open = func() { n.set("labels", switchPrefix+"closed", "") }
	n.t.Cleanup(open)
	n.set("labels", switchPrefix+"closed", "on")
	return open
}
