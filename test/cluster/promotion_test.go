package cluster_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// gpuCloud has two vendors' drivers. NVIDIA's comes after the network's, and a device plugin requires it.
type gpuCloud struct{ amdgpu, ofed, nvidia, promote string }

func (c gpuCloud) documents() []string {
	driver := func(name, image, fields string) string {
		return document("Rule", name, fmt.Sprintf(`%s, driver: {modules: [{name: %s}], kernelMappings: [{regexp: ., image: %q}]}`, fields, name, image))
	}
	return []string{
		pool("canary", "2"), poolWith("production", "after: canary, soak: 2s, promote: ["+c.promote+"]"),
		document("Device", "cx7", `match: [{pci: {vendor: "15b3", device: "1021"}}]`),
		driver("amdgpu", c.amdgpu, `when: "hasDevice('amd-gpu')"`),
		driver("ofed", c.ofed, `when: "hasDevice('cx7')"`),
		driver("nvidia", c.nvidia, `when: "hasDevice('nvidia-gpu')", after: ofed`),
		workloadRule("gpu-plugin", "plugin", `when: "hasDevice('nvidia-gpu')", requires: nvidia`),
	}
}

func (r *rig) hasImage(rule, image string, nodes ...string) func() error {
	return func() error {
		var errs []error
		for _, node := range nodes {
			errs = append(errs, same("the image of "+rule+" on "+node, r.kubelets.Host(node).Applied[rule].Image, image))
		}
		return errors.Join(errs...)
	}
}

// waitingEdition returns the name that `status` gives to a rule's edit.
func (r *rig) waitingEdition(rule string) string {
	p := r.startCLI("status")
	p.Wait()
	return regexp.MustCompile(rule + `@[0-9a-f]{10}`).FindString(p.Log())
}

func TestABrokenEditHoldsUpOnlyTheEditsThatAreTiedToIt(t *testing.T) {
	r := newRig(t)
	cloud := gpuCloud{amdgpu: "amdgpu:1", ofed: "ofed:1", nvidia: "nvidia:1"}
	apply := func() { r.put("rules", cloud.documents()...) }
	for _, pool := range []string{"canary", "production"} {
		for vendor, devices := range map[string][]string{"amd": {"amd-gpu"}, "nvidia": {"nvidia-gpu", "cx7"}} {
			with := inPools(pool)
			with[label.Scanned] = "true"
			for _, name := range devices {
				with[label.DevicePrefix+name] = "true"
			}
			r.addNode(pool+"-"+vendor, with)
		}
	}

	r.step("a rule with a Device of the users' waits for the canaries' scan", func() {
		apply()
		r.eventually(r.hasImage("amdgpu", "amdgpu:1", "production-amd"), r.statusShows("CanaryNotScanned canary-amd has yet to be scanned"))
		r.check(r.hasImage("ofed", "", "production-nvidia")())
		devices, err := r.Client.CoreV1().ConfigMaps(r.namespace).Get(t.Context(), objects.Devices, metav1.GetOptions{})
		r.check(err)
		for _, node := range r.nodes {
			r.label(node, label.ScannedWith, protocol.DevicesDigest([]byte(devices.Data[objects.DevicesKey])))
		}
		r.cli(0, "status", "--wait")
	})

	r.step("a fix of amdgpu passes a broken edit of nvidia", func() {
		r.refuseImage("nvidia:bad", r.nodes...)
		cloud.nvidia = "nvidia:bad"
		apply()
		r.eventually(r.says("canary-nvidia", "nvidia", state.ApplyFailed))
		cloud.amdgpu = "amdgpu:2"
		apply()
		r.eventually(r.hasImage("amdgpu", "amdgpu:2", "production-amd"), r.hasImage("nvidia", "nvidia:1", "production-nvidia"))
	})

	r.step("a fix of ofed waits with it", func() {
		cloud.ofed = "ofed:2"
		apply()
		r.eventually(r.statusShows("ofed@", "nvidia is not ready on canary-nvidia of pool canary: ApplyFailed"))
		r.eventually(r.statusShows(r.waitingEdition("ofed") + " production " + r.waitingEdition("nvidia") + " 0/1 EarlierPool"))
		r.stays(r.hasImage("ofed", "ofed:1", "production-nvidia"), r.suffered(nil, "production-nvidia"))
	})

	r.step("promote lets it go alone", func() {
		cloud.promote = r.waitingEdition("ofed") + ", nvidia@0123456789"
		apply()
		r.eventually(r.hasImage("ofed", "ofed:2", "production-nvidia"), r.runs("gpu-plugin", "production-nvidia"), r.hasImage("nvidia", "nvidia:1", "production-nvidia"))
		r.eventually(r.statusShows("nvidia@0123456789 under promote, and no such edition waits for it"))
	})

	r.step("an edit without a canary fails status only if it would change a node", func() {
		r.label("canary-amd", label.DevicePrefix+"amd-gpu", nil)
		cloud.nvidia, cloud.amdgpu = "nvidia:1", "amdgpu:3"
		r.check(shows(r.cli(0, "plan", "--cluster", "-f", r.file(cloud.documents()...)), "would not reach pool production: no node of pool canary would try the edit"))
		apply()
		r.eventually(r.hasImage("nvidia", "nvidia:1", "canary-nvidia"), r.tainted(), r.told("ConfigMap", objects.LastGood, "NoCanary", "amdgpu@"))
		r.check(shows(r.cli(1, "status", "--wait"), "production-amd amdgpu Waiting NoCanary amdgpu:2 → amdgpu:3"))
		r.label("production-amd", label.DevicePrefix+"amd-gpu", nil)
		r.cli(0, "status", "--wait")
		r.eventually(r.statusShows("NoCanary it would change no node yet"))
	})
}

func TestAnUpgradeFromAnEarlierReleaseInASoakDrainsAndReleasesNothing(t *testing.T) {
	from := os.Getenv(lab.FromEnv)
	if from == "" || from == "2c5c4df" {
		t.Skip("run this with make test-upgrade, from a release that has stages")
	}
	r := install(t, borrowPlane(t))
	binary, err := lab.BuildAt(from, "./cmd/hwrules-controller")
	r.check(err)
	former, err := r.StartControllerBinary(binary, r.account.Kubeconfig, r.namespace, "--lease-duration", "5s")
	r.check(err)
	t.Cleanup(former.Kill)
	r.addNode("canary", inPools("canary"))
	r.addNode("outside", nil)
	production := r.addNodes("prod", 2, inPools("production"))
	roll := func(image, soak string, more ...string) {
		r.put("rules", append(more, pool("canary", "1"), poolWith("production", "after: canary, soak: "+soak), driverRule(image))...)
	}
	roll("v1", "0s")
	r.eventually(r.runs("driver", r.nodes...))
	roll("v2", "1h", pluginRule)
	r.eventually(r.loaded("v2", "canary", "outside"), r.runs("plugin", "canary", "outside"), r.tainted())
	r.eventually(r.statusShows("plugin production"))
	former.Kill()

	r.controller = r.startController("--lease-duration", "5s")
	r.eventually(r.statusShows("driver production AwaitingSoak 2", "plugin production AwaitingSoak 2"))
	r.stays(r.loaded("v1", production...), r.suffered(nil, production...), r.suffered(oneDisplacement, "canary", "outside"), r.runs("plugin", "canary", "outside"))

	roll("v2", "1s", pluginRule)
	r.cli(0, "status", "--wait")
	r.check(errors.Join(r.loaded("v2", r.nodes...)(), r.suffered(oneDisplacement, r.nodes...)()))
}
