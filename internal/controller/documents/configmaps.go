package documents

import (
	"bytes"
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/objects"
)

// ConfigMaps reads and writes those of the controller's namespace.
type ConfigMaps struct {
	Client  kube.Client[corev1.ConfigMap]
	Watched kube.Store[corev1.ConfigMap]
}

func (c *ConfigMaps) putDevices(ctx context.Context, set *ruleset.Set) error {
	return c.put(ctx, objects.Devices, objects.DevicesData(set.DevicesText()), nil)
}

// put writes one of the controller's own ConfigMaps, unless it already has this content.
func (c *ConfigMaps) put(ctx context.Context, name string, data map[string]string, binary map[string][]byte) error {
	upToDate := func(found *corev1.ConfigMap) bool {
		return found != nil && maps.Equal(found.Data, data) && maps.EqualFunc(found.BinaryData, binary, bytes.Equal)
	}
	if upToDate(c.Watched.Named(name)) {
		return nil
	}
	found, err := c.Client.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/managed-by": "hwrules"}}
		_, err = c.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: data, BinaryData: binary}, metav1.CreateOptions{})
	case err == nil && !upToDate(found):
		found.Data, found.BinaryData = data, binary
		_, err = c.Client.Update(ctx, found, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", name, err)
	}
	return nil
}
