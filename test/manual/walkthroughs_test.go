package manual_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const namespace = "hwrules"

func TestGitOps(t *testing.T) {
	r := newReader(t, os.DevNull)
	lab.Check(t, os.CopyFS(r.dir, os.DirFS(lab.Root("examples/gitops"))))
	r.follow("gitops.md", nil)
}

// simulated starts a control plane and the controller, with nodes gpu-1 and up that have a Device's label.
func simulated(t *testing.T, device string, nodes int) (*lab.Cluster, *kubelets.Fleet) {
	t.Parallel()
	c := lab.New(t, lab.Options{})
	fleet := kubelets.Start(t.Context(), c.System.Client)
	for i := range nodes {
		lab.Check(t, fleet.AddNode(t.Context(), fmt.Sprint("gpu-", i+1), map[string]string{label.Scanned: "true", label.DevicePrefix + device: "true"}))
	}
	account, err := c.InstallRBAC(t.Context(), namespace)
	lab.Check(t, err)
	controller, err := c.StartController(account.Kubeconfig, namespace)
	lab.Check(t, err)
	t.Cleanup(controller.Kill)
	return c, fleet
}

func TestACanaryDriverUpgrade(t *testing.T) {
	c, fleet := simulated(t, "nvidia-gpu", 4)
	fleet.Alter("gpu-1", func(h *kubelets.Host) { h.BadImage = "registry.example.com/nvidia:590-6.1.0-28-amd64" })
	lab.Check(t, errors.Join(c.CreateNamespace(t.Context(), "ml"), c.Apply(`
apiVersion: v1
kind: Pod
metadata:
  name: inference
  namespace: ml
  ownerReferences: [{apiVersion: example.com/v1, kind: Model, name: inference, uid: inference, controller: true}]
spec: {nodeName: gpu-3, containers: [{name: main, image: inference, resources: {limits: {nvidia.com/gpu: 1}}}]}`)))
	newReader(t, c.Kubeconfig).follow("walkthrough-canary.md", nil)
}

func TestContainersOrVirtualMachines(t *testing.T) {
	c, _ := simulated(t, "amd-gpu", 2)
	newReader(t, c.Kubeconfig).follow("walkthrough-vms.md", nil)
}

// hostVolume stands for one that a StorageClass would make.
const hostVolume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /var/%[1]s, type: DirectoryOrCreate}}`

func TestFrigateAndZigbee2mqtt(t *testing.T) {
	t.Parallel()
	g, ctx := guest.Shared(t), t.Context()
	registry := install.Registry(t)
	lab.Check(t, errors.Join(install.ImportWholeNFD(ctx, g), g.Forward(ctx, registry)))
	r := newReader(t, g.Kubeconfig)
	r.env = append(r.env, "CLONE="+lab.Root(), "REGISTRY=localhost:"+registry, "MAKEFLAGS=VALUES="+install.SlowNFDValues)
	r.env = append(r.env, install.QuickBuild(t)...)
	lab.Check(t, g.Tag(ctx, guest.BusyboxImage, "registry.example.com/weather:1"))
	for app, tag := range map[string]string{"frigate": "stable", "zigbee2mqtt": "2"} {
		lab.Check(t, errors.Join(g.Tag(ctx, guest.BusyboxImage, "registry.example.com/"+app+":"+tag), g.Apply(fmt.Sprintf(hostVolume, app))))
	}
	_, err := g.Plug(ctx, guest.USB{Vendor: "1a6e", Product: "089a", NoTTY: true})
	lab.Check(t, err)
	conbee := guest.USB{Vendor: "1cf1", Product: "0030", ProductName: "ConBee II", Serial: "DE2400001"}
	stick, err := g.Plug(ctx, conbee)
	lab.Check(t, err)
	_, err = g.Plug(ctx, guest.USB{Vendor: "1209", Product: "0001", ProductName: "Weather station", Serial: "WS0042", Kind: guest.Radio})
	lab.Check(t, err)

	opens := func(app, path string) {
		pods, err := g.Client.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{LabelSelector: "app=" + app})
		lab.Check(t, err)
		_, err = g.PodExec(ctx, metav1.NamespaceDefault, pods.Items[0].Name, app, "sh", "-c", `for node in `+path+`; do (true <"$node") && exit; done; false`)
		lab.Check(t, err)
	}
	var unpluggedAt time.Time
	r.follow("walkthrough-homelab.md", map[string]func(){
		"Run the applications": func() {
			answer, err := g.PodExec(ctx, "weather", "weather", "main", "sh", "-c",
				`exec 3<>/dev/weather/tty && stty raw -echo <&3 && echo wind >&3 && timeout 30 head -n 1 <&3`)
			if err != nil || !strings.Contains(answer, "Weather station") {
				t.Errorf("the adopted stick answered %q: %v", answer, err)
			}
		},
		"When a device is unplugged": func() {
			opens("frigate", "/dev/bus/usb/*/*")
			opens("zigbee2mqtt", "/dev/zigbee")
			unpluggedAt = time.Now()
			lab.Check(t, stick.Unplug(ctx))
		},
		"When it comes back": func() {
			// A device that is back within a minute of the container's start evicts nothing.
			time.Sleep(time.Minute - time.Since(unpluggedAt))
			_, err := g.Plug(ctx, conbee)
			lab.Check(t, err)
		},
		"Cleaning up": func() { opens("zigbee2mqtt", "/dev/zigbee") },
	})
}
