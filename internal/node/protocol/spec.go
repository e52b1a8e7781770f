package protocol

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/pkg/device"
)

// Command is hwrules-apply's only argument.
type Command string

// The values of Command.
const (
	CommandCopy          Command = "copy"
	CommandExit          Command = "exit"
	CommandWait          Command = "wait"
	CommandConverge      Command = "converge"
	CommandWatch         Command = "watch"
	CommandExpose        Command = "expose"
	CommandCheck         Command = "check"
	CommandDisplace      Command = "displace"
	CommandBeforeInstall Command = "before-install"
	CommandAfterInstall  Command = "after-install"
	CommandBeforeBuild   Command = "before-build"
	CommandBuild         Command = "build"
	CommandKeepBuild     Command = "keep-build"
	CommandUndo          Command = "undo"
	CommandRestore       Command = "restore"
	CommandProbeDaemon   Command = "probe-daemon"
	CommandReboot        Command = "reboot"
	CommandVerify        Command = "verify"
	CommandInspect       Command = "inspect"
	CommandReset         Command = "reset"
	CommandWithhold      Command = "withhold"
)

// The environment of hwrules-apply.
const (
	SpecEnv = "HWRULES_SPEC"
	NodeEnv = "HWRULES_NODE"
)

// Paths in hwrules-apply's containers. RunDir, StateDir, DevDir and DistinctDir are the same on the host.
const (
	Binary          = "/hwrules-apply"
	CopyDir         = "/hwrules-bin"
	RootDir         = "/host"
	SysDir          = "/host/sys"
	RunDir          = "/run/hwrules"
	StateDir        = "/var/lib/hwrules"
	DevDir          = "/dev/hwrules"
	DistinctDir     = StateDir + "/distinct"
	PluginDir       = "/device-plugins"
	PodResourcesDir = "/pod-resources"
	BuildOutputDir  = "/hwrules-output"
	SigningKeyDir   = "/hwrules-signing-key"
	ReportFile      = "/dev/termination-log"
)

// Spec is a command's input. Each command gets only the parts that it reads.
type Spec struct {
	Rule string `json:"rule"`
	State
	StartsAfter []string `json:"waitFor,omitempty"`
	Expose      *Expose  `json:"expose,omitempty"`
	// Recipe is for a build's pod alone.
	Recipe *Recipe `json:"recipe,omitempty"`
	// Devices holds the Devices that the other fields name.
	Devices map[string]device.Spec `json:"devices,omitempty"`
	Task    Task                   `json:"task,omitzero"`
}

// State is what a rule wants of a host.
type State struct {
	// HostState is the hash that names this state.
	HostState string `json:"hostState,omitempty"`
	// Kernel is "" when any will do.
	Kernel  string   `json:"kernel,omitempty"`
	Modules []Module `json:"modules,omitempty"`
	Remove  []string `json:"remove,omitempty"`
	// VerifyOnly means that the host must load and remove those modules itself.
	VerifyOnly bool `json:"verifyOnly,omitempty"`
	// Image is the driver image that the command runs in; DirName and FirmwarePath are in it.
	Image        string `json:"image,omitempty"`
	DirName      string `json:"dirName,omitempty"`
	FirmwarePath string `json:"firmwarePath,omitempty"`
	// Build takes the place of Image.
	Build     *Build    `json:"build,omitempty"`
	Installer bool      `json:"installer,omitempty"`
	Daemon    bool      `json:"daemon,omitempty"`
	Settings  []Setting `json:"settings,omitempty"`
	SRIOV     *SRIOV    `json:"sriov,omitempty"`
	VFIO      *VFIO     `json:"vfio,omitempty"`
	Persist   bool      `json:"persist,omitempty"`
}

// Build is a driver that is built on the host, and kept there under its Key.
type Build struct {
	Key         string `json:"key"`
	HasFirmware bool   `json:"hasFirmware,omitempty"`
	// SigningSecret names the Secret that is mounted at SigningKeyDir, if the modules are to be signed.
	SigningSecret string `json:"signingSecret,omitempty"`
}

// Module has a name, or a Device whose modaliases pick the modules.
type Module struct {
	Name       string            `json:"name,omitempty"`
	Device     string            `json:"device,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
}

// Setting is a value for an attribute of each of a Device's devices.
type Setting struct {
	Device     string `json:"device"`
	Attribute  string `json:"attribute"`
	Value      string `json:"value"`
	Disruptive bool   `json:"disruptive,omitempty"`
}

// SRIOV makes virtual functions on each of a Device's PCI functions.
type SRIOV struct {
	Device string `json:"device"`
	NumVFs int    `json:"numVFs"`
}

// VFIO binds a Device's PCI functions to vfio-pci.
type VFIO struct {
	Device           string `json:"device"`
	AllowBootDisplay bool   `json:"allowBootDisplay,omitempty"`
}

// Expose is a rule's expose block with its defaults filled in.
type Expose struct {
	Device   string   `json:"device"`
	Resource string   `json:"resource"`
	Shares   int      `json:"shares"`
	Nodes    []string `json:"nodes,omitempty"`
	Path     string   `json:"path,omitempty"`
	Follow   bool     `json:"follow,omitempty"`
	Also     []string `json:"also,omitempty"`
	Except   []string `json:"except,omitempty"`
	Distinct bool     `json:"distinct,omitempty"`
	TakeOver bool     `json:"takeOver,omitempty"`
	ReadOnly bool     `json:"readOnly,omitempty"`

	Rename map[string]string `json:"rename,omitempty"`
	Mounts []Mount           `json:"mounts,omitempty"`
	// ForVMs says that the rule itself binds devices to vfio-pci, so that vfio's nodes are among the usual ones.
	ForVMs bool `json:"forVMs,omitempty"`
}

// Mount is an entry of expose.mounts, with its default applied.
type Mount struct {
	HostPath string `json:"hostPath"`
	Path     string `json:"path"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// Task holds the extra input of a one-shot pod; render.Task describes the fields.
type Task struct {
	BootID         string   `json:"bootID,omitempty"`
	OnTalos        bool     `json:"onTalos,omitempty"`
	Signatures     bool     `json:"signatures,omitempty"`
	Incumbents     []string `json:"incumbents,omitempty"`
	Slot           bool     `json:"slot,omitempty"`
	Unload         bool     `json:"unload,omitempty"`
	Unplugged      bool     `json:"unplugged,omitempty"`
	RebootCommand  []string `json:"rebootCommand,omitempty"`
	RebootSentinel string   `json:"rebootSentinel,omitempty"`
	HealthTask
}

// Matcher compiles one of the spec's Devices.
func (s Spec) Matcher(name string) (*match.Matcher, error) {
	document, ok := s.Devices[name]
	if !ok {
		return nil, fmt.Errorf("no Device is named %q; add one, or correct the rule", name)
	}
	matcher, err := match.Compile(document)
	if err != nil {
		return nil, fmt.Errorf("the Device %s: %w", name, err)
	}
	return matcher, nil
}

// Encode returns the value of SpecEnv. It spells $ as a JSON escape, so the kubelet finds nothing to expand.
func (s Spec) Encode() string {
	data, _ := json.Marshal(s) // Strings, numbers and their collections always encode.
	return strings.ReplaceAll(string(data), "$", `\u0024`)
}

// ParseSpec reads the value of SpecEnv. It refuses unknown fields, which it could not honour.
func ParseSpec(text string) (Spec, error) {
	var spec Spec
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&spec); err != nil {
		return Spec{}, fmt.Errorf("reading %s: %w; the controller and hwrules-apply must be of one release", SpecEnv, err)
	}
	return spec, nil
}
