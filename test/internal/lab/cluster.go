package lab

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Options vary a control plane. The zero value suits nodes that have no kubelet.
type Options struct {
	// NodeLifecycle taints nodes whose kubelet is silent and evicts their pods, as a real cluster does.
	NodeLifecycle bool
	// Controllers, if set, are the only ones that kube-controller-manager runs.
	Controllers []string
	// Further flags, which override the lab's.
	APIServerArgs, ControllerManagerArgs, SchedulerArgs []string
}

// Cluster is a running control plane. Its Client, Config and Kubeconfig are the administrator's.
type Cluster struct {
	*Identity
	System *Identity // for Kubernetes' own components and NFD: all rights, and left out of Writes
	Port   int       // of the API server, on loopback

	Etcd, APIServer, ControllerManager, Scheduler *Process

	dir string
	ca  []byte

	mu        sync.Mutex
	processes []*Process
}

// Identity is a way into the cluster.
type Identity struct {
	User       string // as in Write.User
	Kubeconfig string // a path
	Config     *rest.Config
	Client     *kubernetes.Clientset
}

// starting has a place for each control plane that may start at once. Dozens together would all run out of time.
var starting = make(chan struct{}, 3)

// Start runs etcd, kube-apiserver, kube-controller-manager and kube-scheduler, and waits for them.
func Start(options Options) (*Cluster, error) {
	if err := cmp.Or(Installed("kubernetes", controlPlane(), "etcd", "nfd"), Isolated()); err != nil {
		return nil, err
	}
	starting <- struct{}{}
	defer func() { <-starting }()
	dir, err := os.MkdirTemp("", "hwrules-lab-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, Port: FreePort()}
	AtCleanup(c.Stop)
	if err := c.startControlPlane(options); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// Path returns a path in the cluster's temporary directory.
func (c *Cluster) Path(elem ...string) string {
	return filepath.Join(append([]string{c.dir}, elem...)...)
}

// Run starts a process that lasts, at most, as long as the cluster.
func (c *Cluster) Run(command Command) (*Process, error) {
	p := &Process{Command: command, LogFile: c.Path(fmt.Sprintf("%s-%d.log", command.Name, serial.Add(1)))}
	if err := p.Start(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes = append(c.processes, p)
	return p, nil
}

// Processes returns all that Run has started, oldest first.
func (c *Cluster) Processes() []*Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.processes)
}

// Stop kills every process and removes the cluster's files.
func (c *Cluster) Stop() {
	for _, p := range slices.Backward(c.Processes()) {
		p.Kill()
	}
	_ = os.RemoveAll(c.dir)
}

// serial keeps file names apart.
var serial atomic.Int32
