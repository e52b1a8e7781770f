package cluster_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

func TestFromAPluggedDeviceToItsPod(t *testing.T) {
	r := ownRig(t)
	master, err := r.StartNFDMaster(t.Context())
	r.check(err)
	machines := map[string]*lab.Machine{}
	for _, node := range []string{"attic", "garage"} {
		r.addNode(node, nil)
		machines[node], err = r.StartMachine(node, "--grace", "1s")
		r.check(err)
	}
	garage, coral := machines["garage"], sysfstest.USB("1-1", "1a6e", "089a")
	labelled := r.NodeLabel("garage", label.DevicePrefix+"coral-tpu", "true")
	// With unload, a lost label that was taken for an unplugging would cost the driver as well as the pod.
	r.put("coral", workloadRule("coral", "detector", `when: "hasDevice('coral-tpu')", driver: {modules: [{name: apex}]}, rollout: {unload: true}`))

	r.step("plugging in starts a pod on that node alone", func() {
		r.eventually(r.NodeLabel("attic", label.Scanned, "true"), r.NodeLabel("garage", label.Scanned, "true"))
		r.check(r.hasDaemonSets("coral", 0)())
		r.check(garage.Plug(coral))
		r.eventually(labelled, r.runs("coral", "garage"), r.hasDaemonSets("coral", 1))
		pod := r.pods(r.namespace, "")[0]
		r.check(same("the pod's owner", metav1.GetControllerOf(&pod).UID, r.daemonSets("coral")[0].UID))
	})
	untouched := together([]func() error{r.keepsPods(), r.suffered(nil, "garage"), r.tainted()})

	r.step("restarting any program removes no pod", func() {
		for _, p := range []*lab.Process{garage.Source, garage.Worker.Process, master} {
			r.check(p.Restart())
		}
		r.restartController()
		r.stays(untouched, labelled, r.runs("coral", "garage"))
	})

	r.step("removing NFD with its labels and putting it back removes no pod", func() {
		master.Stop()
		garage.Worker.Stop()
		prune, err := r.Run(lab.Command{Name: "nfd-prune", Path: master.Path, Args: append([]string{"-prune"}, master.Args...), Env: master.Env})
		r.check(err)
		// It gives up when the controller writes to a node in between. As a Job it would be run again.
		r.eventually(func() error {
			if prune.Wait() == 0 {
				return nil
			}
			return errors.Join(errors.New("nfd-master -prune failed"), prune.Start())
		})
		r.eventually(r.NodeLabel("garage", label.DevicePrefix+"coral-tpu", ""), r.says("garage", "coral", state.LabelsLost, "check NFD"))
		r.restartController()
		r.stays(untouched, r.runs("coral", "garage"))

		r.check(errors.Join(master.Start(), garage.Worker.Start()))
		r.eventually(labelled, r.says("garage", "coral", ""))
		r.check(untouched())
	})

	r.step("unplugging removes the pod, the driver and the DaemonSet", func() {
		r.check(garage.Unplug(coral))
		r.eventually(r.runs("coral"), r.hasDaemonSets("coral", 0), r.tainted())
		r.check(same("what is applied", len(r.kubelets.Host("garage").Applied), 0))
	})

	r.step("one ConfigMap holds a Device and its Rule", func() {
		r.check(machines["attic"].Plug(sysfstest.USB("1-2", "1e60", "0030")))
		r.put("widget",
			document("Device", "widget", "match: [{usb: {vendor: 1e60, product: 0030}}]"),
			workloadRule("widget", "widget", `when: "hasDevice('widget')"`))
		var published string
		r.eventually(func() error {
			devices, err := r.Client.CoreV1().ConfigMaps(r.namespace).Get(t.Context(), objects.Devices, metav1.GetOptions{})
			published = devices.Data[objects.DevicesKey]
			return errors.Join(err, contains(objects.Devices, published, "widget"))
		})
		// This is the kubelet's part, for a mounted ConfigMap.
		for _, machine := range machines {
			r.check(os.WriteFile(filepath.Join(machine.DevicesDir, objects.DevicesKey), []byte(published), 0o644))
		}
		r.eventually(r.runs("widget", "attic"))
	})
}
