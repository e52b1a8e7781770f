package objects

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/recovery"
)

// nfd-worker publishes a node's report in a NodeFeature of that node's name. Each takes about 100 KiB, so none is watched or kept.

// nodeFeaturesPerPage bounds the memory that a list of all nodes takes.
const nodeFeaturesPerPage = 50

type nodeFeatureList struct {
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []struct {
		Metadata struct{ Name string } `json:"metadata"`
		Spec     struct {
			Features struct {
				Attributes struct {
					Local struct{ Elements map[string]string } `json:"local.feature"`
				} `json:"attributes"`
			} `json:"features"`
		} `json:"spec"`
	} `json:"items"`
}

// Report is a node's report, or the reason why it has none that can be believed.
type Report struct {
	protocol.NodeReport
	Err error
}

// ReadReport fails only if the API server cannot be asked.
func ReadReport(ctx context.Context, client kubernetes.Interface, node *corev1.Node) (Report, error) {
	// The API server's cache answers. Without an index by name, etcd would have to read every NodeFeature.
	options := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", node.Name).String(), ResourceVersion: "0"}
	reports, err := readReports(ctx, client, []*corev1.Node{node}, options, true)
	return reports[node.Name], err
}

// ReadReports is ReadReport for many nodes. The result is by their names.
// Without allDevices it keeps only the notable ones, which in a cluster of servers saves most of the memory.
func ReadReports(ctx context.Context, client kubernetes.Interface, nodes []*corev1.Node, allDevices bool) (map[string]Report, error) {
	return readReports(ctx, client, nodes, metav1.ListOptions{Limit: nodeFeaturesPerPage}, allDevices)
}

func readReports(ctx context.Context, client kubernetes.Interface, nodes []*corev1.Node, options metav1.ListOptions, allDevices bool) (map[string]Report, error) {
	reports, byName := map[string]Report{}, map[string]*corev1.Node{}
	for _, node := range nodes {
		reports[node.Name], byName[node.Name] = Report{Err: protocol.ErrNoReport}, node
	}
	for {
		page, err := listNodeFeatures(ctx, client, options)
		if err != nil {
			return nil, fmt.Errorf("reading NFD's NodeFeatures: %w", err)
		}
		for _, item := range page.Items {
			// An earlier install of NFD may have left one in another namespace.
			if node := byName[item.Metadata.Name]; node != nil && reports[node.Name].Err != nil {
				report := checkedReport(item.Spec.Features.Attributes.Local.Elements, node)
				if !allDevices {
					report.Devices = slices.Clone(slices.DeleteFunc(report.Devices, func(d protocol.PresentDevice) bool { return !d.IsNotable() }))
				}
				reports[node.Name] = report
			}
		}
		if options.Continue = page.Metadata.Continue; options.Continue == "" {
			return reports, nil
		}
	}
}

func checkedReport(features map[string]string, node *corev1.Node) Report {
	report, err := protocol.ParseNodeReport(features)
	if err == nil {
		err = recovery.Check(report, node, time.Now())
	}
	if err != nil {
		return Report{Err: err}
	}
	return Report{NodeReport: report}
}

// listNodeFeatures finds none in a cluster without NFD.
func listNodeFeatures(ctx context.Context, client kubernetes.Interface, options metav1.ListOptions) (page nodeFeatureList, _ error) {
	data, err := client.CoreV1().RESTClient().Get().AbsPath("/apis/nfd.k8s-sigs.io/v1alpha1/nodefeatures").
		VersionedParams(&options, scheme.ParameterCodec).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return page, nil
	case err != nil:
		return page, err
	}
	err = json.Unmarshal(data, &page)
	return page, err
}
