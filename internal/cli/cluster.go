package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/hwrules/hwrules/internal/config/lastgood"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout/stage"
)

const defaultNamespace = "hwrules"

// clusterFlags are kubectl's, except that the namespace is hwrules' own rather than the context's.
type clusterFlags struct{ kubeconfig, context, namespace string }

func addClusterFlags(cmd *cobra.Command) *clusterFlags {
	f := &clusterFlags{}
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: $KUBECONFIG, else ~/.kube/config)")
	cmd.Flags().StringVar(&f.context, "context", "", "the kubeconfig's context to use")
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", defaultNamespace, "the controller's namespace")
	return f
}

// cluster is a connection to an installation.
type cluster struct {
	kubernetes.Interface
	namespace string
	lastUsers deviceUsers
	lease     leaseWatch
}

func (f *clusterFlags) connect() (*cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no cluster is configured; give --kubeconfig or set %s", clientcmd.RecommendedConfigPathEnvVar)
	}
	if err != nil {
		return nil, err
	}
	config.ContentType, config.QPS = runtime.ContentTypeProtobuf, -1
	client, err := kubernetes.NewForConfig(config)
	return &cluster{Interface: client, namespace: f.namespace}, err
}

func (c *cluster) nodes(ctx context.Context) ([]*corev1.Node, error) {
	list, err := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	nodes := make([]*corev1.Node, len(list.Items))
	for i := range list.Items {
		nodes[i] = &list.Items[i]
	}
	return nodes, nil
}

var managedByHwrules = metav1.ListOptions{LabelSelector: render.RuleLabel}

func (c *cluster) daemonSets(ctx context.Context) ([]appsv1.DaemonSet, error) {
	list, err := c.AppsV1().DaemonSets(c.namespace).List(ctx, managedByHwrules)
	if err != nil {
		return nil, fmt.Errorf("listing DaemonSets: %w", err)
	}
	return list.Items, nil
}

// revisions returns the revision of each generated DaemonSet, keyed by the DaemonSet's name.
func (c *cluster) revisions(ctx context.Context) (map[string]*revision.Revision, error) {
	daemonSets, err := c.daemonSets(ctx)
	revisions := map[string]*revision.Revision{}
	for i := range daemonSets {
		if rev, err := objects.Revision(&daemonSets[i]); err == nil {
			revisions[daemonSets[i].Name] = rev
		}
	}
	return revisions, err
}

// podsByNode returns the generated pods.
func (c *cluster) podsByNode(ctx context.Context) (map[string][]*corev1.Pod, error) {
	list, err := c.CoreV1().Pods(c.namespace).List(ctx, managedByHwrules)
	if err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	pods := map[string][]*corev1.Pod{}
	for i := range list.Items {
		node := objects.NodeOf(&list.Items[i])
		pods[node] = append(pods[node], &list.Items[i])
	}
	return pods, nil
}

// clusterDocuments is what the ConfigMaps in the controller's namespace hold.
type clusterDocuments struct {
	// inForce is nil if no controller has run here.
	inForce  *lastgood.State
	stages   stage.Progress
	problems []string
	// nodeErrors say which nodes the controller cannot write to or plan.
	nodeErrors []string
	withdrawn  bool
	// files are the rule ConfigMaps as they are now.
	files []yamldoc.File
}

func (c *cluster) documents(ctx context.Context) (clusterDocuments, error) {
	list, err := c.CoreV1().ConfigMaps(c.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return clusterDocuments{}, fmt.Errorf("listing ConfigMaps: %w", err)
	}
	var s clusterDocuments
	for i := range list.Items {
		switch configMap := &list.Items[i]; {
		case configMap.Name == objects.LastGood:
			s.inForce, s.stages, err = objects.InForce(configMap)
			if err != nil {
				return s, fmt.Errorf("ConfigMap %s: %w", objects.LastGood, err)
			}
			s.problems, s.nodeErrors = nonEmptyLines(configMap.Data[objects.ProblemsKey]), nonEmptyLines(configMap.Data[objects.NodeErrorsKey])
		case configMap.Name == objects.Withdraw:
			s.withdrawn = true
		case objects.HoldsDocuments(configMap):
			s.files = append(s.files, objects.Files(configMap)...)
		}
	}
	return s, nil
}

func nonEmptyLines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

func (c *cluster) notInstalled(ctx context.Context) error {
	err := fmt.Errorf("no hwrules controller has run in namespace %s; give its namespace with -n", c.namespace)
	// If the check fails in any other way, there is just no hint to add.
	if other, ok := errors.AsType[objects.OtherInstall](objects.CheckOnlyInstall(ctx, c, c.namespace)); ok {
		return fmt.Errorf("%w. %w", err, other)
	}
	return err
}
