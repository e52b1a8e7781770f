package bench_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/figures"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const (
	rounds     = 3
	barePrefix = "bare.example.com/"
)

func BenchmarkNewRuleOn1000Nodes(b *testing.B) {
	x := newBench(b, 1000)
	var ours, bare []float64
	var ourMiB figures.Memory
	patches := map[string][]byte{}
	controller := x.startController()
	for round := range rounds {
		name := fmt.Sprint("app-", round)
		ours = append(ours, x.secondsToLabel(label.RulePrefix+name, func() {
			lab.Check(b, x.PutRules(b.Context(), namespace, name, docs.Rule(name, `when: "kernelAtLeast('5.10')"`, docs.Workload)))
		}))
		ourMiB = ourMiB.Max(figures.MemoryOf(b, controller.Process))
		x.awaitQuiet(controller)
		patches[name] = x.patchLikeTheLast(name)
	}
	controller.Stop()
	for _, name := range slices.Sorted(maps.Keys(patches)) {
		bare = append(bare, x.secondsToPatch(barePrefix+name, patches[name]))
	}

	b.Logf("seconds: hwrules %.2f, bare %.2f", ours, bare)
	theirs, theirMiB := x.nfdMaster()
	figures.Report(b, map[string]float64{
		"hwrules-s": figures.Median(ours), "bare-s": figures.Median(bare), "nfd-s": theirs, "hwrules/bare": figures.Median(ours) / figures.Median(bare), "nfd/hwrules": theirs / figures.Median(ours),
		"hwrules-MiB": ourMiB.Resident, "nfd-MiB": theirMiB.Resident, "hwrules/nfd-memory": ourMiB.Resident / theirMiB.Resident,
		"hwrules-private-MiB": ourMiB.Private, "nfd-private-MiB": theirMiB.Private, "hwrules/nfd-private": ourMiB.Private / theirMiB.Private,
		"hwrules-peak-MiB": ourMiB.Peak, "nfd-peak-MiB": theirMiB.Peak,
	})
}

// patchLikeTheLast returns a patch like the controller's for a rule, under keys of its own.
func (x *bench) patchLikeTheLast(rule string) []byte {
	node, err := x.client.CoreV1().Nodes().Get(x.b.Context(), x.nodes[0].Name, metav1.GetOptions{})
	lab.Check(x.b, err)
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {
		Labels:      map[string]string{barePrefix + rule: node.Labels[label.RulePrefix+rule]},
		Annotations: map[string]string{barePrefix + "state": node.Annotations[label.StateAnnotation]},
	}})
	lab.Check(x.b, err)
	return patch
}

func (x *bench) secondsToPatch(key string, patch []byte) float64 {
	return x.secondsToLabel(key, func() {
		x.eachNode(func(ctx context.Context, node *corev1.Node) error {
			_, err := x.client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		})
	})
}

const nodeFeatures = "/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/" + lab.NFDNamespace + "/nodefeatures"

// realFeatures has a real nfd-worker publish what it finds on this machine, as the first node's.
func (x *bench) realFeatures() nfd.NodeFeature {
	b, ctx := x.b, x.b.Context()
	worker, err := x.StartNFDWorker(x.nodes[0].Name, "-feature-sources=all", "-label-sources=all")
	lab.Check(b, err)
	var sample []byte
	lab.Eventually(b, time.Minute, func() error {
		sample, err = x.Client.RESTClient().Get().AbsPath(nodeFeatures, x.nodes[0].Name).DoRaw(ctx)
		return err
	})
	worker.Stop()
	var found nfd.NodeFeature
	lab.Check(b, json.Unmarshal(sample, &found))
	b.Logf("a NodeFeature has %d KiB", len(sample)/1024)
	return found
}

func (x *bench) createFeatures(ctx context.Context, node *corev1.Node, features nfd.NodeFeature) error {
	features.ObjectMeta = metav1.ObjectMeta{Name: node.Name, Labels: map[string]string{nfd.NodeFeatureObjNodeNameLabel: node.Name}}
	body, err := json.Marshal(features)
	if err != nil {
		return err
	}
	return x.client.Discovery().RESTClient().Post().AbsPath(nodeFeatures).SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
}

// nfdMaster gives every node the features that a real nfd-worker finds on this machine, and times a new NodeFeatureRule.
func (x *bench) nfdMaster() (seconds float64, memoryMiB figures.Memory) {
	b, ctx := x.b, x.b.Context()
	master, err := x.StartNFDMaster(ctx)
	lab.Check(b, err)
	found := x.realFeatures()
	create := func(ctx context.Context, node *corev1.Node) error {
		if node == x.nodes[0] {
			return nil
		}
		return x.createFeatures(ctx, node, found)
	}
	// Its first pass, which also writes each node's own features, is not the one to time.
	x.secondsToLabel("feature.node.kubernetes.io/kernel-version.major", func() { x.eachNode(create) })

	var samples []float64
	for round := range rounds {
		time.Sleep(5 * time.Second)
		name := fmt.Sprint("app-", round)
		samples = append(samples, x.secondsToLabel("feature.node.kubernetes.io/"+name, func() {
			lab.Check(b, x.Apply(strings.ReplaceAll(nodeFeatureRule, "NAME", name), "--validate=false"))
		}))
		memoryMiB = memoryMiB.Max(figures.MemoryOf(b, master))
	}
	return figures.Median(samples), memoryMiB
}

const nodeFeatureRule = `
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: NAME}
spec:
  rules:
    - name: NAME
      labels: {feature.node.kubernetes.io/NAME: "true"}
      matchFeatures:
        - feature: kernel.version
          matchExpressions: {major: {op: Gt, value: ["4"]}}
`
