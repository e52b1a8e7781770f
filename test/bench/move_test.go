package bench_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/test/internal/figures"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const (
	moves = 3
	// leastAbsence lets the peer see that the stick has gone.
	leastAbsence = statusPeriod
	// startUp is how old a container must be for the loss of its device not to pass for a reset.
	startUp = time.Minute
	// peerTTYs leaves out the first port, which the program that hangs has open.
	peerTTYs = `{"name": "radio", "groups": [{"paths": [{"path": "/dev/ttyACM[1-9]", "mountPath": "/dev/zigbee"}]}]}`
)

// BenchmarkStickMoves carries a stick without a serial to another port, and times how soon a pyserial program reads it again.
func BenchmarkStickMoves(b *testing.B) {
	g := installedGuest(b)
	lab.Check(b, g.ImportPrograms(b.Context()))
	g.exec("modprobe", "cdc_acm")
	var exits, hangs, peer []float64
	for i := range moves {
		absence := leastAbsence + time.Duration(i)*statusPeriod/moves
		// This one grows old enough while the others are measured.
		hanging := g.startRadio("hangs", "0007", "hwrules.io/hangs", 1)
		started := time.Now()

		exiting := g.startRadio("exits", "0006", "hwrules.io/exits", 3)
		exits = append(exits, g.move(exiting, absence, func() {}))

		plugin := g.startPeer(peerTTYs)
		deleted := g.startRadio("exits", peerProduct, peerDomain+"radio", 3)
		peer = append(peer, g.move(deleted, absence, func() {
			lab.Check(b, g.Client.CoreV1().Pods("default").Delete(b.Context(), deleted.pod.Name, metav1.DeleteOptions{}))
		}))
		g.deletePod(plugin)

		time.Sleep(time.Until(started.Add(startUp)))
		hangs = append(hangs, g.move(hanging, absence, func() {}))
		g.awaitPods(installedPods)
	}
	b.Logf("seconds: exits %.1f, hangs %.1f, the peer %.1f", exits, hangs, peer)
	goal := figures.Mean(peer) + protocol.RecoveryDelay.Seconds()
	figures.Report(b, map[string]float64{
		"exits-s": figures.Mean(exits), "hangs-s": figures.Mean(hangs), "peer-s": figures.Mean(peer),
		"exits/peer": figures.Mean(exits) / figures.Mean(peer), "hangs/peer+delay": figures.Mean(hangs) / goal,
	})
}

// radio is a stick, and a Deployment that talks to it.
type radio struct {
	usb    guest.USB
	gadget *guest.Gadget
	app    string
	pod    *corev1.Pod
}

// startRadio returns once the program has had an answer. onFailure is its argument.
func (g guestBench) startRadio(onFailure, product string, name corev1.ResourceName, socket int) radio {
	r := radio{app: "radio-" + product, usb: guest.USB{Kind: guest.Radio, Vendor: "1209", Product: product, ProductName: "radio", Socket: socket}}
	var err error
	r.gadget, err = g.Plug(g.b.Context(), r.usb)
	lab.Check(g.b, err)

	program, err := os.ReadFile("testdata/radio.py")
	lab.Check(g.b, err)
	spec := userPod(name, guest.ProgramsImage, "python3", "-c", string(program), onFailure)
	// As a container's first process, Python ignores SIGTERM.
	spec.TerminationGracePeriodSeconds = new(int64(1))
	labels := map[string]string{"app": r.app}
	_, err = g.Client.AppsV1().Deployments("default").Create(g.b.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: r.app},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		},
	}, metav1.CreateOptions{})
	lab.Check(g.b, err)
	r.pod, _ = g.awaitAnswer(r)
	return r
}

// move times from the stick's return in the next socket until it answers. It then removes the stick and its Deployment.
func (g guestBench) move(r radio, absence time.Duration, atReturn func()) float64 {
	lab.Check(g.b, r.gadget.Unplug(g.b.Context()))
	time.Sleep(absence)
	r.usb.Socket++
	gadget, err := g.Plug(g.b.Context(), r.usb)
	lab.Check(g.b, err)
	atReturn()
	_, answered := g.awaitAnswer(r)
	seconds := answered - g.uptimeOfLastPlug()

	_, err = g.Kubectl("delete", "deployment", "-n", "default", "--cascade=foreground", r.app)
	lab.Check(g.b, err)
	lab.Check(g.b, gadget.Unplug(g.b.Context()))
	return seconds
}

// awaitAnswer waits for another container than that of r.pod, and returns its pod and the uptime of its first answer.
func (g guestBench) awaitAnswer(r radio) (pod *corev1.Pod, uptime float64) {
	runsAnew := func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
			return status.State.Running != nil && (r.pod == nil || status.ContainerID != r.pod.Status.ContainerStatuses[0].ContainerID)
		})
	}
	lab.Eventually(g.b, patience, func() error {
		pods, err := g.Client.CoreV1().Pods("default").List(g.b.Context(), metav1.ListOptions{LabelSelector: "app=" + r.app})
		if err != nil {
			return err
		}
		i := slices.IndexFunc(pods.Items, runsAnew)
		if i < 0 {
			return fmt.Errorf("no new container of %s runs", r.app)
		}
		pod = &pods.Items[i]
		// Reading the log keeps the guest busy, so it waits until the program has had its chance.
		time.Sleep(2 * time.Second)
		uptime, err = g.uptimeLogged(pod, "answered")
		return err
	})
	return pod, uptime
}
