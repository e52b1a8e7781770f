package node_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// hwrules runs the command line against the lab.
func (n node) hwrules(args ...string) (string, error) {
	n.t.Helper()
	cli, err := lab.Binary("hwrules")
	lab.Check(n.t, err)
	return lab.Output(exec.Command(cli, append(args, "--kubeconfig", n.Kubeconfig, "-n", install.Namespace)...))
}

// listed is what `hwrules devices` says of the device at an address.
type listed struct {
	Address, Health string
	Resources, Pods []string
}

// held is a healthy device that a pod has.
func held(gadget *guest.Gadget, resource string, pod corev1.Pod) listed {
	return listed{Address: gadget.Port, Health: "OK", Resources: []string{resource}, Pods: []string{nameOf(pod)}}
}

// lost is an unplugged device that a pod still holds.
func lost(gadget *guest.Gadget, resource string, pod corev1.Pod) listed {
	device := held(gadget, resource, pod)
	device.Health = "Lost"
	return device
}

// unoffered is a healthy device that belongs to no resource.
func unoffered(gadget *guest.Gadget) listed { return listed{Address: gadget.Port, Health: "OK"} }

func (n node) awaitListed(want listed) {
	n.t.Helper()
	n.awaitListedAt(want.Address, want)
}

func (n node) awaitListedAt(address string, want ...listed) {
	n.t.Helper()
	n.await(func() error {
		out, err := n.hwrules("devices", n.Name, "-o", "json")
		var got struct{ Devices []listed }
		if err := errors.Join(err, json.Unmarshal([]byte(out), &got)); err != nil {
			return err
		}
		there := slices.DeleteFunc(got.Devices, func(d listed) bool { return d.Address != address })
		if diff := cmp.Diff(want, there, cmpopts.EquateEmpty()); diff != "" {
			return fmt.Errorf("hwrules devices, at %s (-want +got):\n%s", address, diff)
		}
		return nil
	})
}

// awaitUser waits until `hwrules status` lists a pod for a reason, and returns the command's error.
func (n node) awaitUser(pod corev1.Pod, reason string) (exit error) {
	n.t.Helper()
	type user struct{ Pod, Reason string }
	n.await(func() error {
		var out string
		out, exit = n.hwrules("status", "-o", "json")
		var got struct{ Users []user }
		if err := json.Unmarshal([]byte(out), &got); err != nil {
			return errors.Join(exit, err)
		}
		if !slices.Contains(got.Users, user{nameOf(pod), reason}) {
			return fmt.Errorf("hwrules status has the users %+v, want %s with %s", got.Users, pod.Name, reason)
		}
		return nil
	})
	return exit
}

// awaitStatus waits until `hwrules status` prints all of these words, whatever its exit code.
func (n node) awaitStatus(words ...string) {
	n.t.Helper()
	n.await(func() error {
		if out, err := n.hwrules("status"); !hasAll(out, words...) {
			return errors.Join(fmt.Errorf("hwrules status lacks one of %q:\n%s", words, out), err)
		}
		return nil
	})
}
