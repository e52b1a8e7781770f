package kmm

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
)

// These types mirror kmm.sigs.x-k8s.io/v1beta1, whose Go module would bring in the whole operator.
// A json.RawMessage is a field that is only reported.

type moduleSpec struct {
	Selector     map[string]string `json:"selector"`
	ModuleLoader *struct {
		Container          loader `json:"container"`
		ServiceAccountName string `json:"serviceAccountName"`
	} `json:"moduleLoader"`
	DevicePlugin    *devicePlugin                `json:"devicePlugin"`
	ImageRepoSecret *corev1.LocalObjectReference `json:"imageRepoSecret"`
	Tolerations     []corev1.Toleration          `json:"tolerations"`
	DRA             json.RawMessage              `json:"dra"`
	RebuildTrigger  json.RawMessage              `json:"imageRebuildTriggerGeneration"`
}

// perKernel holds the fields that a mapping can override.
type perKernel struct {
	ContainerImage        string          `json:"containerImage"`
	InTreeModuleToRemove  string          `json:"inTreeModuleToRemove"`
	InTreeModulesToRemove []string        `json:"inTreeModulesToRemove"`
	Build                 *buildSpec      `json:"build"`
	Sign                  *signSpec       `json:"sign"`
	RegistryTLS           json.RawMessage `json:"registryTLS"`
}

type buildSpec struct {
	DockerfileConfigMap corev1.LocalObjectReference   `json:"dockerfileConfigMap"`
	BuildArgs           []buildArg                    `json:"buildArgs"`
	Secrets             []corev1.LocalObjectReference `json:"secrets"`
	// These only steer KMM's own build pod.
	BaseImageRegistryTLS json.RawMessage `json:"baseImageRegistryTLS"`
	KanikoParams         json.RawMessage `json:"kanikoParams"`
	Selector             json.RawMessage `json:"selector"`
}

type buildArg struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type signSpec struct {
	KeySecret                corev1.LocalObjectReference `json:"keySecret"`
	CertSecret               json.RawMessage             `json:"certSecret"`
	FilesToSign              json.RawMessage             `json:"filesToSign"`
	UnsignedImage            json.RawMessage             `json:"unsignedImage"`
	UnsignedImageRegistryTLS json.RawMessage             `json:"unsignedImageRegistryTLS"`
}

type loader struct {
	perKernel
	Version         string            `json:"version"`
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy"`
	KernelMappings  []kernelMapping   `json:"kernelMappings"`
	Modprobe        modprobe          `json:"modprobe"`
}

type kernelMapping struct {
	perKernel
	Literal string `json:"literal"`
	Regexp  string `json:"regexp"`
}

type modprobe struct {
	ModuleName          string          `json:"moduleName"`
	Parameters          []string        `json:"parameters"`
	DirName             string          `json:"dirName"`
	FirmwarePath        string          `json:"firmwarePath"`
	ModulesLoadingOrder []string        `json:"modulesLoadingOrder"`
	Args                json.RawMessage `json:"args"`
	RawArgs             json.RawMessage `json:"rawArgs"`
}

type devicePlugin struct {
	Container                    corev1.Container  `json:"container"`
	InitContainer                *corev1.Container `json:"initContainer"`
	ServiceAccountName           string            `json:"serviceAccountName"`
	Volumes                      []corev1.Volume   `json:"volumes"`
	AutomountServiceAccountToken *bool             `json:"automountServiceAccountToken"`
}
