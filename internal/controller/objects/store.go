// Package objects names what the controller keeps in its namespace, and reads it, for the controller and the CLI alike.
package objects

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/config/lastgood"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
)

// The controller's ConfigMaps and their keys, and its Lease.
const (
	// LastGood holds the documents in force under StateKey, and what is wrong with the files, a line each, under ProblemsKey.
	LastGood    = "hwrules-last-good"
	StateKey    = "state"
	ProblemsKey = "problems"
	// StagesKey says which edits have yet to reach which pools. It is written together with StateKey, since it builds on that.
	StagesKey = "stages"
	// StampKey names the version of those two, as the nodes' states do.
	StampKey = "stamp"
	// NodeErrorsKey says, a line each, which nodes the controller cannot write to or plan.
	NodeErrorsKey = "nodeErrors"
	// Devices holds the users' Devices, for the source. See DevicesData for its keys.
	Devices    = "hwrules-devices"
	DevicesKey = protocol.DevicesFile
	// Withdraw, while it exists, makes every rule stop matching and unload.
	Withdraw = "hwrules-withdraw"
	// Uninstalled, while it exists, keeps a controller that starts from doing anything.
	Uninstalled = "hwrules-uninstalled"
	Lease       = "hwrules-controller"
)

const configMapPrefix = "configmap/"

// DevicesData returns the data of the ConfigMap Devices. DevicesKey always fits an environment variable.
func DevicesData(text string) map[string]string {
	if len(text) > protocol.MaxDevicesInEnv {
		return map[string]string{DevicesKey: protocol.DevicesTooLarge, protocol.LargeDevicesFile: text}
	}
	return map[string]string{DevicesKey: text}
}

// HoldsDocuments reports whether a ConfigMap is one of the user's rule files.
func HoldsDocuments(configMap *corev1.ConfigMap) bool {
	return configMap.Labels[label.Rules] == "true"
}

// Files returns every key of a ConfigMap as a file. kubectl files a key under binaryData when it is not UTF-8.
func Files(configMap *corev1.ConfigMap) []yamldoc.File {
	contents := map[string][]byte{}
	maps.Copy(contents, configMap.BinaryData)
	for key, text := range configMap.Data {
		contents[key] = []byte(text)
	}
	var files []yamldoc.File
	for _, key := range slices.Sorted(maps.Keys(contents)) {
		files = append(files, yamldoc.File{Name: configMapPrefix + configMap.Name + "/" + key, Data: contents[key]})
	}
	return files
}

// ConfigMapOf names the ConfigMap that a file came from, if it came from one.
func ConfigMapOf(file string) (string, bool) {
	rest, ok := strings.CutPrefix(file, configMapPrefix)
	name, _, _ := strings.Cut(rest, "/")
	return name, ok
}

// LastGoodFile places a problem in the ConfigMap LastGood.
const LastGoodFile = configMapPrefix + LastGood

// InForce is what the ConfigMap LastGood holds.
type InForce struct {
	State *lastgood.State
	Set   *ruleset.Set
	// Stages is empty if StagesErr is set. The record then counts as lost.
	Stages    stage.Record
	StagesErr error
}

// ReadInForce fails if the documents cannot be read, or if a later release has written the stages.
func ReadInForce(lastGood *corev1.ConfigMap) (InForce, error) {
	state, err := lastgood.Unmarshal(lastGood.BinaryData[StateKey])
	if err != nil {
		return InForce{}, err
	}
	stored := InForce{State: state}
	stored.Set, _ = ruleset.Assemble(state.Documents()) // Unmarshal has checked them.
	stored.Stages, stored.StagesErr = stage.Unmarshal(lastGood.BinaryData[StagesKey], stored.Set)
	if errors.Is(stored.StagesErr, stage.ErrNewer) {
		return InForce{}, stored.StagesErr
	}
	// A missing or unreadable stamp stays zero, so the record counts as lost if any node has a stamp.
	_ = json.Unmarshal([]byte(lastGood.Data[StampKey]), &stored.Stages.Stamp)
	return stored, nil
}

// Revision reads back the revision that a generated DaemonSet was made from.
func Revision(daemonSet *appsv1.DaemonSet) (*revision.Revision, error) {
	rev, err := revision.Parse(daemonSet.Annotations[render.ContentAnnotation], daemonSet.Labels[render.RevisionLabel])
	if err == nil {
		rev.VarVersion = daemonSet.Annotations[render.VersionAnnotation]
	}
	return rev, err
}

// SharedDevices returns the Devices that generated DaemonSets give their pods, but for those that a revision has of its own.
func SharedDevices(daemonSets []*appsv1.DaemonSet) map[string]device.Spec {
	devices := map[string]device.Spec{}
	for _, daemonSet := range daemonSets {
		rev, err := Revision(daemonSet)
		if err != nil || len(rev.Devices) > 0 {
			continue
		}
		pod := &daemonSet.Spec.Template.Spec
		for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
			if i := slices.IndexFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == protocol.SpecEnv }); i >= 0 && render.IsOwnContainer(c.Name) {
				// One that cannot be read says nothing.
				spec, _ := protocol.ParseSpec(c.Env[i].Value)
				maps.Copy(devices, spec.Devices)
			}
		}
	}
	return devices
}

// NodeOf names the node that a generated pod is for. Until it is scheduled, a DaemonSet's pod says so by affinity.
func NodeOf(pod *corev1.Pod) string {
	affinity := pod.Spec.Affinity
	if pod.Spec.NodeName != "" || affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return pod.Spec.NodeName
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}
