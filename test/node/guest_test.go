package node_test

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// traits are the ways in which hosts differ for hwrules.
type traits struct {
	Init, Containerd, Runtime, ModuleFile     string
	NodevRun, PodsAreScopes, UdevLoadsDrivers bool
	CDI, ConfigNamesCDI                       bool
}

var traitsOf = map[*guest.OS]traits{
	guest.Debian12: {Init: "busybox", Containerd: "1", Runtime: "runc", ModuleFile: "dummy.ko"},
	guest.Debian13: {
		Init: "systemd", Containerd: "1", Runtime: "crun", ModuleFile: "dummy.ko.xz",
		NodevRun: true, PodsAreScopes: true, UdevLoadsDrivers: true, CDI: true, ConfigNamesCDI: true,
	},
	guest.Containerd2: {
		Init: "systemd", Containerd: "2", Runtime: "crun", ModuleFile: "dummy.ko.xz",
		NodevRun: true, PodsAreScopes: true, UdevLoadsDrivers: true, CDI: true,
	},
}

const containerdConfig = "/etc/containerd/config.toml"

// containerd 1 logs its configuration as Go prints it, and containerd 2 as quoted JSON.
var startedWithCDI = regexp.MustCompile(`EnableCDI:true|enableCDI\\":true`)

// The other tests pass on any host, so only this one notices a guest that has ceased to be what it stands for.
func TestTheGuestIsWhatItStandsFor(t *testing.T) {
	n := alone(t)
	// No rule asks for cp210x.
	n.plug(guest.USB{Vendor: "10c4", Product: "ea60", NoTTY: true})
	n.userPod("traits")
	id := strings.TrimPrefix(n.awaitUserPods("traits", 1)[0].Status.ContainerStatuses[0].ContainerID, "containerd://")
	if n.OS.Systemd {
		n.exec("udevadm", "settle")
	}

	// The shim notes a runtime other than its default.
	runtime := n.exec("cat", path.Join("/run/containerd/io.containerd.runtime.v2.task/k8s.io", id, "runtime"))
	runOptions := n.exec("awk", `$2 == "/run" {print $4}`, "/proc/mounts")
	version := strings.TrimPrefix(n.object().Status.NodeInfo.ContainerRuntimeVersion, "containerd://")
	t.Log("containerd", version)
	major, _, _ := strings.Cut(version, ".")
	n.expect("the traits of "+n.OS.Name, traits{
		Init:             path.Base(n.exec("readlink", "/proc/1/exe")),
		Containerd:       major,
		Runtime:          path.Base(cmp.Or(runtime, "runc")),
		ModuleFile:       path.Base(n.exec("modinfo", "-n", "dummy")),
		NodevRun:         slices.Contains(strings.Split(runOptions, ","), "nodev"),
		PodsAreScopes:    n.exec("find", "/sys/fs/cgroup", "-name", "cri-containerd-"+id+".scope") != "",
		UdevLoadsDrivers: n.load("cp210x") != "",
		CDI:              startedWithCDI.MatchString(n.exec("grep", "-i", "cri plugin", "/var/log/containerd.log")),
		ConfigNamesCDI:   strings.Contains(n.exec("cat", containerdConfig), "cdi"),
	}, traitsOf[n.OS])
}
