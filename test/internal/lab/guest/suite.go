package guest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// shared holds the result of each OS's one boot.
var shared sync.Map

// Shared is SharedOS with the OS that [OSEnv] names.
func Shared(t testing.TB) *Guest {
	t.Helper()
	o, err := Chosen()
	lab.Check(t, err)
	return SharedOS(t, o)
}

// SharedOS returns the suite's guest of an OS and its control plane, booted on first use.
// If the test fails, it shows the pods, events and logs. TestMain must call lab.Main.
func SharedOS(t testing.TB, o *OS) *Guest {
	t.Helper()
	once, _ := shared.LoadOrStore(o, sync.OnceValues(func() (*Guest, error) { return boot(context.Background(), o, "node-1") }))
	g, err := once.(func() (*Guest, error))()
	lab.Check(t, err)
	g.LogOnFailure(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(g.Dump(context.Background()))
		}
	})
	return g
}

// Dump describes the node and its pods, for someone looking into a failure.
func (g *Guest) Dump(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return strings.Join([]string{
		section("node")(g.Kubectl("get", "node", g.Name, "-o", "jsonpath={.metadata.labels} {.metadata.annotations} {.spec.taints}")),
		section("pods")(g.Kubectl("get", "pods", "--all-namespaces", "-o", "wide")),
		section("events")(g.Kubectl("events", "--all-namespaces")),
		section("pod logs")(g.PodLogs(ctx, "*", "*", 20)),
		g.hostLogs(ctx),
	}, "")
}

func (g *Guest) hostLogs(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	dmesg, err := g.Exec(ctx, "dmesg")
	return section("kernel")(lab.Tail(dmesg, 15), err) +
		section("daemons")(g.Exec(ctx, "tail", "-n", "15", "/var/log/containerd.log", "/var/log/kubelet.log"))
}

func section(title string) func(string, error) string {
	return func(text string, err error) string {
		if err != nil {
			text = err.Error()
		}
		return fmt.Sprintf("\n--- %s\n%s", title, lab.Tail(text, 300))
	}
}
