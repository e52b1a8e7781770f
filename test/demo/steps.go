package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const (
	namespace  = "hwrules"
	coralLabel = label.DevicePrefix + "coral-tpu"
	patience   = 3 * time.Minute
)

//go:embed rule.yaml
var rule string

var coral = sysfstest.USB("1-1", "1a6e", "089a")

type demo struct {
	*lab.Cluster
	garage *lab.Machine
}

func (d *demo) build(context.Context) error {
	for _, program := range []string{"hwrules-source", "hwrules-controller"} {
		if _, err := lab.Binary(program); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) start(ctx context.Context) (err error) {
	if d.Cluster, err = lab.Start(lab.Options{}); err != nil {
		return err
	}
	if _, err := d.StartNFDMaster(ctx); err != nil {
		return err
	}
	nodes := kubelets.Start(ctx, d.System.Client)
	for _, name := range []string{"attic", "garage"} {
		if err := nodes.AddNode(ctx, name, nil); err != nil {
			return err
		}
		machine, err := d.StartMachine(name)
		if err != nil {
			return err
		}
		if name == "garage" {
			d.garage = machine
		}
	}
	account, err := d.InstallRBAC(ctx, namespace)
	if err != nil {
		return err
	}
	_, err = d.StartController(account.Kubeconfig, namespace)
	return err
}

func (d *demo) plug(ctx context.Context) error {
	if err := d.garage.Plug(coral); err != nil {
		return err
	}
	if err := lab.Poll(ctx, patience, d.NodeLabel("garage", coralLabel, "true")); err != nil {
		return err
	}
	return d.show("get", "nodes", "-l", coralLabel+"=true", "-o", "name")
}

func (d *demo) addRule(ctx context.Context) error {
	quote(rule)
	return d.PutRules(ctx, namespace, "coral", rule)
}

func (d *demo) showPod(ctx context.Context) error {
	if err := lab.Poll(ctx, patience, d.NodeLabel("garage", label.ReadyPrefix+"coral", "true")); err != nil {
		return err
	}
	return errors.Join(
		d.show("get", "daemonsets", "-n", namespace, "-o", "name"),
		d.show("get", "pods", "-n", namespace, "-o", "custom-columns=POD:.metadata.name,NODE:.spec.nodeName,STATUS:.status.phase"),
	)
}

func (d *demo) unplug(ctx context.Context) error {
	if err := d.garage.Unplug(coral); err != nil {
		return err
	}
	err := lab.Poll(ctx, patience, func() error {
		daemonSets, err := d.Client.AppsV1().DaemonSets(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		pods, err := d.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err == nil && len(daemonSets.Items)+len(pods.Items) > 0 {
			return errors.New("the DaemonSet or its pod is still there")
		}
		return err
	})
	if err != nil {
		return err
	}
	return d.show("get", "daemonsets,pods", "-n", namespace)
}

// show runs kubectl in front of the viewer.
func (d *demo) show(args ...string) error {
	out, err := d.Kubectl(args...)
	quote("$ kubectl " + strings.Join(args, " ") + "\n" + cmp.Or(out, "(none)\n"))
	return err
}

func quote(text string) {
	fmt.Println()
	for line := range strings.Lines(text) {
		fmt.Print("   ", line)
	}
}
