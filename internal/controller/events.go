package controller

import (
	"context"
	"log/slog"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout"
)

// recordEvent logs an event and records it on the node.
func (l *leader) recordEvent(node *corev1.Node, event rollout.Event) {
	kind, level := corev1.EventTypeNormal, slog.LevelInfo
	if event.Warning {
		kind, level = corev1.EventTypeWarning, slog.LevelWarn
	}
	slog.Log(context.Background(), level, event.Message, "node", node.Name, "reason", event.Reason)
	l.recorder.Event(node, kind, event.Reason, event.Message)
}

// recordFileEvent logs a warning, and records it on the file's ConfigMap if it has one.
func (l *leader) recordFileEvent(file, reason, message string) {
	slog.Warn(message, "reason", reason)
	if name, ok := objects.ConfigMapOf(file); ok {
		if configMap := cached[corev1.ConfigMap](l.caches.configMaps, l.namespace, name); configMap != nil {
			l.recorder.Event(configMap, corev1.EventTypeWarning, reason, message)
		}
	}
}
