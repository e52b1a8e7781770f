package kube

import (
	"context"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout"
)

// Events logs what happens, and records it on the object that it concerns.
type Events struct {
	Recorder   record.EventRecorder
	ConfigMaps Store[corev1.ConfigMap]
}

// OnNode reports an event of a node.
func (e Events) OnNode(node *corev1.Node, event rollout.Event) {
	kind, level := corev1.EventTypeNormal, slog.LevelInfo
	if event.Warning {
		kind, level = corev1.EventTypeWarning, slog.LevelWarn
	}
	slog.Log(context.Background(), level, event.Message, "node", node.Name, "reason", event.Reason)
	e.Recorder.Event(node, kind, event.Reason, event.Message)
}

// OnFile warns of a rule file. Only one that comes from a ConfigMap gets an Event.
func (e Events) OnFile(file, reason, message string) {
	slog.Warn(message, "reason", reason)
	if name, ok := objects.ConfigMapOf(file); ok {
		if configMap := e.ConfigMaps.Named(name); configMap != nil {
			e.Recorder.Event(configMap, corev1.EventTypeWarning, reason, message)
		}
	}
}
