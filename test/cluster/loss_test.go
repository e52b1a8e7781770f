package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/expose/tracker"
	"github.com/hwrules/hwrules/internal/node/health/verify"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/hostmodel"
	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// gpuServer has eight GPUs in a sysfs tree, with the real source and NFD. The real command verifies them.
type gpuServer struct{ *lab.Machine }

const gpusPerServer = 8

func gpu(i int, driver string) sysfs.Device {
	d := sysfstest.PCI(fmt.Sprintf("0000:%02x:00.0", i+1), "10de", "2330", "0302")
	d.Driver = driver
	return d
}

func gpuFunction(i int) sysfs.Device {
	d := gpu(0, "nvidia")
	d.Address, d.PhysFn = fmt.Sprint("0000:01:00.", i+1), d.Address
	return d
}

func (r *rig) addGPUServer(name, pool string) gpuServer {
	r.t.Helper()
	r.addNode(name, inPools(pool))
	machine, err := r.StartMachine(name)
	r.check(err)
	server := gpuServer{machine}
	for i := range gpusPerServer {
		r.check(server.Plug(gpu(i, "nvidia")))
	}
	for i := range 4 {
		r.check(server.Plug(gpuFunction(i)))
	}
	r.kubelets.Alter(name, func(h *kubelets.Host) { h.Hardware = server.answer })
	r.eventually(func() error {
		return contains("the census of "+name, r.node(name).Labels[label.WorkingPrefix+"nvidia-gpu"], "8.8.")
	})
	return server
}

// answer first gives the tree what the model's host has loaded.
func (s gpuServer) answer(h *hostmodel.Host, container *corev1.Container) hostmodel.Result {
	command, spec := hostmodel.CommandOf(container)
	err := s.follow(h)
	if command == "" && strings.Contains(h.Loaded["nvidia"], "miscounts") {
		err = errors.New("the sum is wrong")
	} else if command == protocol.CommandVerify && err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		reports := filepath.Join(s.Worker.FeaturesDir, protocol.ReportsInFeatureDir)
		_, err = verify.Devices(ctx, spec, tracker.Options{Sys: s.Sysfs(), ReportsDir: reports, BootID: reportdir.BootID()})
	}
	if err != nil {
		return hostmodel.Result{Report: protocol.Report{Outcome: protocol.Failed, Message: err.Error()}}
	}
	return hostmodel.Result{Report: protocol.Report{Outcome: protocol.Done}}
}

func (s gpuServer) follow(h *hostmodel.Host) (err error) {
	for i := range gpusPerServer {
		link, driver := filepath.Join(s.Sysfs(), "bus/pci/devices", gpu(i, "").Address, "driver"), "nvidia"
		switch {
		case h.Loaded["vfio:nvidia-gpu"] != "":
			driver = "vfio-pci"
		case i == gpusPerServer-1 && strings.Contains(h.Loaded["nvidia"], "seven"):
			driver = ""
		}
		if err = errors.Join(err, os.RemoveAll(link)); driver != "" {
			err = errors.Join(err, os.Symlink(driver, link))
		}
	}
	if h.Loaded["functions:nvidia-gpu"] == "2" {
		err = errors.Join(err, s.Unplug(gpuFunction(2)), s.Unplug(gpuFunction(3)))
	}
	return err
}

// scheduleTests binds the pods that wait for a scheduler, which this control plane lacks.
func (r *rig) scheduleTests() error {
	for _, pod := range r.pods(r.namespace, "hwrules.io/task=test") {
		if pod.Spec.NodeName == "" {
			node := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values[0]
			binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: node}}
			return errors.Join(errors.New("a test was not scheduled"), r.Client.CoreV1().Pods(r.namespace).Bind(r.t.Context(), binding, metav1.CreateOptions{}))
		}
	}
	return nil
}

func TestAnEditThatCostsADeviceNeverLeavesTheFirstCanary(t *testing.T) {
	r := ownRig(t)
	_, err := r.StartNFDMaster(t.Context())
	r.check(err)
	r.addGPUServer("canary-1", "canary")
	r.addGPUServer("canary-2", "canary")
	r.addGPUServer("production", "production")
	roll := func(image string, functions int) {
		r.put("rules", pool("canary", "1"), poolWith("production", "after: canary"),
			document("WorkloadMode", "gpu", "values: [container, vm], default: container"),
			document("Rule", "nvidia", fmt.Sprintf(`when: "hasDevice('nvidia-gpu')", mode: {gpu: container}, sriov: {device: nvidia-gpu, numVFs: %d},
  driver: {modules: [{name: nvidia}], kernelMappings: [{regexp: ., image: %q}]}, test: {spec: {containers: [{name: main, image: burn-in}]}}`, functions, image)),
			document("Rule", "passthrough", `when: "hasDevice('nvidia-gpu')", mode: {gpu: vm}, vfio: {device: nvidia-gpu}`))
	}
	settled := func(image string) {
		r.eventually(r.scheduleTests, r.hasImage("nvidia", image, r.nodes...), r.tainted(), r.runs("nvidia", r.nodes...))
	}
	roll("good", 4)
	settled("good")

	for image, failure := range map[string]struct {
		reason state.Reason
		says   string
	}{
		"seven":     {state.FewerDevices, "of Device nvidia-gpu, 8 had a driver before the change and 7 have now; 0000:08:00.0 has none"},
		"miscounts": {state.TestFailed, "the sum is wrong"},
	} {
		r.step(image, func() {
			roll(image, 4)
			var first, second string
			r.eventually(r.scheduleTests, func() error {
				if first, second = "canary-1", "canary-2"; r.kubelets.Host(second).Applied["nvidia"].Image == image {
					first, second = second, first
				}
				return r.says(first, "nvidia", failure.reason, failure.says)()
			})
			r.eventually(r.told("Node", first, string(failure.reason), failure.says))
			r.check(shows(r.cli(1, "status", "--wait"), first+" nvidia Failed "+string(failure.reason)))
			r.stays(r.tainted(first), r.hasImage("nvidia", "good", second, "production"))
			roll("good", 4)
			settled("good")
		})
	}
	r.step("fewer virtual functions are no loss", func() {
		roll("halved", 2)
		settled("halved")
		r.check(shows(r.cli(0, "status", "--wait"), "its test has passed"))
	})
	r.step("nor is a move to vfio", func() {
		var moved []string
		for _, node := range []string{"canary-1", "production"} {
			moved = append(moved, node)
			r.label(node, label.ModeOverridePrefix+"gpu", "vm")
			r.eventually(r.runs("passthrough", moved...), r.tainted())
		}
	})
}
