// Package connection reaches a cluster, and reads what the controller keeps there.
package connection

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // For kubeconfigs with auth-provider: oidc.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/lastgood"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout/stage"
)

const DefaultNamespace = "hwrules"

// Flags are kubectl's, except that the namespace is hwrules' own rather than the context's.
type Flags struct {
	kubeconfig, context, Namespace string
	as                             rest.ImpersonationConfig
}

// AccessFlags are those that mean nothing without a cluster.
var AccessFlags = []string{"kubeconfig", "context", "as", "as-group"}

func AddFlags(cmd *cobra.Command) *Flags {
	f := &Flags{}
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: $KUBECONFIG, else ~/.kube/config)")
	cmd.Flags().StringVar(&f.context, "context", "", "the kubeconfig's context to use")
	cmd.Flags().StringVar(&f.as.UserName, "as", "", "the `user` or service account to act as")
	cmd.Flags().StringArrayVar(&f.as.Groups, "as-group", nil, "a `group` to act as, together with --as; may be repeated")
	cmd.Flags().StringVarP(&f.Namespace, "namespace", "n", DefaultNamespace, "the controller's namespace")
	return f
}

// Cluster is a connection to an installation.
type Cluster struct {
	kubernetes.Interface
	Namespace string
}

func (f *Flags) Connect() (*Cluster, error) {
	if len(f.as.Groups) > 0 && f.as.UserName == "" {
		return nil, display.Usagef("--as-group needs --as")
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no cluster is configured; give --kubeconfig or set %s", clientcmd.RecommendedConfigPathEnvVar)
	}
	if err != nil {
		return nil, err
	}
	// This is not among the overrides, which a pod's own configuration would ignore.
	if f.as.UserName != "" {
		config.Impersonate = f.as
	}
	config.ContentType, config.QPS = runtime.ContentTypeProtobuf, -1
	client, err := kubernetes.NewForConfig(config)
	return &Cluster{Interface: client, Namespace: f.Namespace}, err
}

func (c *Cluster) Nodes(ctx context.Context) ([]*corev1.Node, error) {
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

var ManagedByHwrules = metav1.ListOptions{LabelSelector: render.RuleLabel}

func (c *Cluster) DaemonSets(ctx context.Context) ([]appsv1.DaemonSet, error) {
	list, err := c.AppsV1().DaemonSets(c.Namespace).List(ctx, ManagedByHwrules)
	if err != nil {
		return nil, fmt.Errorf("listing DaemonSets: %w", err)
	}
	return list.Items, nil
}

// Revisions returns the revision of each generated DaemonSet, keyed by the DaemonSet's name.
func (c *Cluster) Revisions(ctx context.Context) (map[string]*revision.Revision, error) {
	daemonSets, err := c.DaemonSets(ctx)
	revisions := map[string]*revision.Revision{}
	for i := range daemonSets {
		if rev, err := objects.Revision(&daemonSets[i]); err == nil {
			revisions[daemonSets[i].Name] = rev
		}
	}
	return revisions, err
}

// PodsByNode returns the generated pods.
func (c *Cluster) PodsByNode(ctx context.Context) (map[string][]*corev1.Pod, error) {
	list, err := c.CoreV1().Pods(c.Namespace).List(ctx, ManagedByHwrules)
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

// Documents is what the ConfigMaps in the controller's namespace hold.
type Documents struct {
	// InForce is nil if no controller has run here.
	InForce  *lastgood.State
	Stages   stage.Record
	Problems []string
	// NodeErrors say which nodes the controller cannot write to or plan.
	NodeErrors []string
	Withdrawn  bool
	// Files are the rule ConfigMaps as they are now.
	Files []yamldoc.File
}

func (c *Cluster) Documents(ctx context.Context) (Documents, error) {
	list, err := c.CoreV1().ConfigMaps(c.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return Documents{}, fmt.Errorf("listing ConfigMaps: %w", err)
	}
	var s Documents
	var configMaps []*corev1.ConfigMap
	for i := range list.Items {
		switch configMap := &list.Items[i]; configMap.Name {
		case objects.LastGood:
			stored, err := objects.ReadInForce(configMap)
			if err != nil {
				return s, fmt.Errorf("ConfigMap %s: %w", objects.LastGood, err)
			}
			s.InForce, s.Stages = stored.State, stored.Stages
			s.Problems, s.NodeErrors = nonEmptyLines(configMap.Data[objects.ProblemsKey]), nonEmptyLines(configMap.Data[objects.NodeErrorsKey])
			if stored.StagesErr != nil {
				s.Problems = append(s.Problems, objects.LastGoodFile+": "+stored.StagesErr.Error())
			}
		case objects.Withdraw:
			s.Withdrawn = true
		default:
			configMaps = append(configMaps, configMap)
		}
	}
	s.Files = objects.Collect(configMaps).Files
	return s, nil
}

func nonEmptyLines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

func (c *Cluster) NotInstalled(ctx context.Context) error {
	if err := objects.CheckNotUninstalled(ctx, c, c.Namespace); errors.Is(err, objects.ErrUninstalled) {
		return err
	}
	err := fmt.Errorf("no hwrules controller has run in namespace %s; give its namespace with -n", c.Namespace)
	// If the check fails in any other way, there is just no hint to add.
	if other, ok := errors.AsType[objects.OtherInstall](objects.CheckOnlyInstall(ctx, c, c.Namespace)); ok {
		return fmt.Errorf("%w. %w", err, other)
	}
	return err
}

func FindNode(nodes []*corev1.Node, name string) (*corev1.Node, error) {
	var names []string
	for _, node := range nodes {
		if node.Name == name {
			return node, nil
		}
		names = append(names, node.Name)
	}
	return nil, fmt.Errorf("no node is named %q%s", name, yamldoc.DidYouMean(name, names))
}

// Unread names the files that the controller has neither put in force nor refused, and those whose deletion it has not stored.
func (s Documents) Unread() []string {
	names := []string{}
	for _, file := range s.Files {
		refused := slices.ContainsFunc(s.Problems, func(line string) bool { return diag.IsIn(line, file.Name) && IsError(line) })
		if !s.InForce.Holds(file) && !refused {
			names = append(names, file.Name)
		}
	}
	for _, name := range s.InForce.FileNames() {
		_, inConfigMap := objects.ConfigMapOf(name)
		if inConfigMap && !slices.ContainsFunc(s.Files, func(file yamldoc.File) bool { return file.Name == name }) {
			names = append(names, name)
		}
	}
	return names
}

func IsError(problem string) bool { return !diag.IsWarning(problem) }
