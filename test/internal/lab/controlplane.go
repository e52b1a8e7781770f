package lab

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// ServiceIP is the address of the kubernetes Service, which the serving certificate covers.
const ServiceIP = "10.96.0.1"

func (c *Cluster) startControlPlane(options Options) error {
	if err := c.writeCredentials(); err != nil {
		return err
	}
	etcdURL := "http://" + Loopback(FreePort())
	if err := c.startEtcd(etcdURL); err != nil {
		return err
	}
	if err := c.startAPIServer(etcdURL, options); err != nil {
		return err
	}
	return c.startControllers(options)
}

func (c *Cluster) startEtcd(url string) (err error) {
	c.Etcd, err = c.Run(Command{
		Name: "etcd",
		Path: Tool("etcd"),
		Args: []string{
			"--data-dir=" + c.Path("etcd"),
			"--listen-client-urls=" + url,
			"--advertise-client-urls=" + url,
			"--listen-peer-urls=http://" + Loopback(FreePort()),
			"--unsafe-no-fsync",
			"--log-level=error",
		},
		Ready: HTTPReady(url + "/health"),
	})
	return err
}

func (c *Cluster) startAPIServer(etcdURL string, options Options) error {
	args := []string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=127.0.0.1",
		"--advertise-address=" + ServiceIP,
		fmt.Sprint("--secure-port=", c.Port),
		"--tls-cert-file=" + c.Path(servingCert),
		"--tls-private-key-file=" + c.Path(servingKey),
		"--token-auth-file=" + c.Path(tokenFile),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.Path(signingKey),
		"--service-account-signing-key-file=" + c.Path(signingKey),
		"--service-cluster-ip-range=" + ServiceIP + "/16",
		"--endpoint-reconciler-type=none",
		"--allow-privileged",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--audit-policy-file=" + Root("test/internal/lab/audit-policy.yaml"),
		"--audit-log-path=" + c.Path(auditLog),
		"--audit-log-maxsize=10000",
		"--shutdown-watch-termination-grace-period=1s",
	}
	if !options.NodeLifecycle {
		// Nothing would take the not-ready taint off again.
		args = append(args, "--disable-admission-plugins=TaintNodesByCondition")
	}
	client, err := rest.HTTPClientFor(c.Config)
	if err != nil {
		return err
	}
	client.Timeout = 5 * time.Second
	c.APIServer, err = c.Run(Command{
		Name:  "kube-apiserver",
		Path:  Tool("kube-apiserver"),
		Args:  append(args, options.APIServerArgs...),
		Env:   []string{"GOGC=200"}, // The labs are short of processors, not of memory.
		Ready: httpReady(client, c.Config.Host+"/readyz"),
	})
	return err
}

func (c *Cluster) startControllers(options Options) (err error) {
	common := func(args ...string) []string {
		return append([]string{
			"--kubeconfig=" + c.System.Kubeconfig,
			"--leader-elect=false",
			"--secure-port=0",
			"--kube-api-qps=1000",
			"--kube-api-burst=2000",
		}, args...)
	}
	c.Scheduler, err = c.Run(Command{Name: "kube-scheduler", Path: Tool("kube-scheduler"), Args: append(common(), options.SchedulerArgs...)})
	if err != nil {
		return err
	}

	args := common(
		"--root-ca-file="+c.Path(servingCert),
		"--service-account-private-key-file="+c.Path(signingKey),
		// The default is under /usr, and gets created.
		"--flex-volume-plugin-dir="+c.Path("flexvolume"),
	)
	if options.Controllers != nil {
		args = append(args, "--controllers="+strings.Join(options.Controllers, ","))
	} else if !options.NodeLifecycle {
		args = append(args, "--controllers=*,-node-lifecycle-controller,-taint-eviction-controller")
	}
	c.ControllerManager, err = c.Run(Command{
		Name: "kube-controller-manager",
		Path: Tool("kube-controller-manager"),
		Args: append(args, options.ControllerManagerArgs...),
		Ready: func() error {
			return c.namespaceUsable(context.Background(), metav1.NamespaceDefault)
		},
	})
	return err
}
