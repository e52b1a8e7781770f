// Command hwrules-controller turns rules into DaemonSets and node labels, and paces changes across the cluster.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"

	"github.com/hwrules/hwrules/internal/controller"
	"github.com/hwrules/hwrules/internal/controller/removal"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/version"
	"github.com/hwrules/hwrules/pkg/label"
)

func main() {
	hostname, _ := os.Hostname() // Only so that people can tell which pod leads.
	config := controller.Config{Identity: hostname + "_" + string(uuid.NewUUID())}
	pods := &config.Render
	var level slog.Level
	flag.StringVar(&pods.Namespace, "namespace", cmp.Or(os.Getenv("POD_NAMESPACE"), "hwrules"), "namespace of rule ConfigMaps and generated DaemonSets")
	flag.StringVar(&pods.Image, "image", "", "hwrules' own image, for generated pods (required)")
	flag.StringVar(&pods.PullPolicy, "image-pull-policy", "", "pull policy of that image")
	flag.Func("image-pull-secret", "`name` of a Secret to pull that image with; repeats", func(name string) error {
		pods.PullSecrets = append(pods.PullSecrets, name)
		return nil
	})
	flag.StringVar(&pods.PriorityClass, "pod-priority-class", render.DefaultPriorityClass, "priority class of generated pods that hold hwrules' containers; empty for none")
	flag.Func("pod-resources", "requests and limits of hwrules' own containers in generated pods, as `YAML` such as {limits: {memory: 512Mi}}", func(text string) error {
		return yaml.UnmarshalStrict([]byte(text), &pods.Resources)
	})
	flag.StringVar(&pods.KubeletDir, "kubelet-dir", render.DefaultKubeletDir, "the directory on the nodes that holds device-plugins")
	flag.BoolVar(&config.DRA, "dra", false, "allow rules with via: DRA, and keep their DeviceClasses; it needs the chart's rights for that")
	flag.StringVar(&pods.KubeletRootDir, "kubelet-root-dir", render.DefaultKubeletDir, "the kubelets' --root-dir, which holds pod-resources and plugins_registry")
	rebootCommand := flag.String("reboot-command", "systemctl reboot", "host command that reboots a node; split on spaces, run without a shell")
	flag.StringVar(&pods.RebootSentinel, "reboot-sentinel", "", "host file to create in place of rebooting, for kured")
	flag.StringVar(&pods.StartupTaint, "startup-taint", label.StartingTaint, "`key` of the taint that a new node loses once its rules are ready; empty for none")
	flag.StringVar(&config.RulesDir, "rules-dir", "", "directory of rule files, read beside the ConfigMaps")
	flag.DurationVar(&config.DeleteGrace, "delete-grace", time.Minute, "how long a deleted document stays in force")
	flag.StringVar(&config.Listen, "listen", ":8080", "address of /healthz, /readyz and /metrics")
	flag.StringVar(&config.WebhookListen, "webhook-listen", "", "address of the webhook that refuses broken rule ConfigMaps, and drops MKNOD for rules with follow; empty for none")
	flag.DurationVar(&config.LeaseDuration, "lease-duration", 15*time.Second, "how long a silent leader keeps the lead")
	flag.TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error")
	kubeconfig := flag.String("kubeconfig", "", "kubeconfig file, when not run in the cluster")
	cleanUp := flag.Bool("clean-up", false, "when stopped because the install is being deleted, remove the DaemonSets, labels and taints; it needs the chart's rights for that")
	onlyLabel := flag.Bool("label-namespace", false, "only label the namespace so that it admits privileged pods, and exit; the chart's install does this")
	showVersion := flag.Bool("version", false, "print the version")
	flag.Parse()
	pods.RebootCommand = strings.Fields(*rebootCommand)

	if *showVersion {
		fmt.Println(version.String())
		return
	}
	if *onlyLabel {
		if err := labelNamespace(*kubeconfig, pods.Namespace); err != nil {
			fmt.Fprintf(os.Stderr, "labelling namespace %s: %v\n", pods.Namespace, err)
			os.Exit(1)
		}
		return
	}
	if err := check(config); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
	klog.SetSlogLogger(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: max(level, slog.LevelInfo)})))
	if err := run(*kubeconfig, config, *cleanUp); err != nil {
		slog.Error("stopping", "error", err)
		os.Exit(1)
	}
}

func check(config controller.Config) error {
	switch taint := config.Render.StartupTaint; {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; there are only flags", flag.Arg(0))
	case config.Render.Image == "":
		return errors.New("--image is required: the image that holds /hwrules-apply")
	case !slices.Contains([]string{"", "Always", "IfNotPresent", "Never"}, config.Render.PullPolicy):
		return fmt.Errorf("--image-pull-policy is %q; expected Always, IfNotPresent or Never", config.Render.PullPolicy)
	case taint != "" && (validation.IsQualifiedName(taint) != nil || taint == label.DrainingTaint):
		return fmt.Errorf("--startup-taint is %q; expected a key of its own, such as %s, without a value or an effect", taint, label.StartingTaint)
	case config.LeaseDuration < time.Second:
		return errors.New("--lease-duration must be at least 1s")
	}
	return nil
}

func run(kubeconfig string, config controller.Config, cleanUp bool) error {
	rest, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	rest.ContentType = runtime.ContentTypeProtobuf
	// The number of workers bounds the load, and the API server's fairness rules do the rest.
	rest.QPS = -1
	client, err := kubernetes.NewForConfig(rest)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	slog.Info("starting", "version", version.String(), "namespace", config.Render.Namespace)
	if !cleanUp {
		return controller.Run(ctx, client, config)
	}

	cleaner := &removal.Cleaner{
		Install: removal.Install{Interface: client, Namespace: config.Render.Namespace},
		Server:  rest, Webhook: config.WebhookListen != "", DRA: config.DRA,
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return controller.Run(ctx, client, config) })
	group.Go(func() error {
		cleaner.StandBy(ctx)
		return nil
	})
	return errors.Join(group.Wait(), cleaner.CleanUpIfRemoved())
}
