// Package prometheus_test has the real Prometheus, configured by the real Prometheus Operator, watch an install of the chart.
package prometheus_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const (
	namespace = "hwrules"
	patience  = 4 * time.Minute
)

func TestMain(m *testing.M) { lab.Main(m) }

// story is a cluster with two replicas of the controller, a canary node and a production node.
type story struct {
	*lab.Cluster
	t          *testing.T
	fleet      *kubelets.Fleet
	prometheus server
	// fired has the alerts that have been seen to fire on their causes.
	fired map[string]bool
}

func TestPrometheusWatchesAnInstall(t *testing.T) {
	c := lab.New(t, lab.Options{})
	s := &story{Cluster: c, t: t, fleet: kubelets.Start(t.Context(), c.System.Client), fired: map[string]bool{}}
	installOperator(t, c)
	kubelets.StartControlNode(t, c)
	for _, node := range []string{"canary", "production"} {
		lab.Check(t, s.fleet.AddNode(t.Context(), node, map[string]string{"stage": node, label.Scanned: "true"}, kubelets.DevicesOnly))
	}
	// Nothing here tells the chart of the operator, or of the labels that it selects.
	_, err := c.Helm("install", "hwrules", lab.Root("deploy/chart"), "-n", namespace, "--create-namespace", "--set", "image=hwrules:1,controller.replicas=2")
	lab.Check(t, err)
	s.roll("accel:1", "0s")
	s.prometheus = startPrometheus(t, c)
	began := time.Now()

	s.step("Prometheus may not list the pods", s.withoutRights)
	s.step("both replicas are scraped, by the PodMonitor and by the annotations", func() {
		for _, job := range []string{namespace + "/hwrules-controller-metrics", "annotations"} {
			s.eventually(s.prometheus.gives(`count(up{job="`+job+`"})`, "2"), s.prometheus.gives(`count(hwrules_leader{job="`+job+`"})`, "2"))
		}
	})
	s.step("a healthy cluster is silent", func() { s.stays(lookback, s.fires()) })
	s.step("the dashboard counts nothing twice", s.dashboardCounts)
	s.step("a driver does not load", s.badDriver)
	s.step("an image cannot be pulled", s.missingImage)
	s.step("a budget blocks a drain", s.blockedDrain)
	s.step("an edit soaks", s.soak)
	s.step("a rule has no canary", s.noCanary)
	s.step("a file is broken", s.brokenFile)
	s.step("a device is lost", s.lostDevice)
	s.step("a device is Faulty", s.faultyDevice)
	s.step("a webhook is slow, and then down", s.badWebhook)
	s.step("the controller is gone", s.noController)
	s.step("every query of the dashboard has had data", func() { s.dashboardHasData(began) })
	s.step("kustomize's objects are valid", s.kustomized)

	alerts, err := os.ReadFile(lab.Root("deploy/alerts.yaml"))
	lab.Check(t, err)
	for _, alert := range regexp.MustCompile(`- alert: Hwrules(\w+)`).FindAllStringSubmatch(string(alerts), -1) {
		if !s.fired[alert[1]] {
			t.Errorf("no step causes Hwrules%s", alert[1])
		}
	}
}

// step runs a part of the story, which must leave the cluster healthy and the alerts resolved.
func (s *story) step(name string, part func()) {
	whole := s.t
	passed := whole.Run(name, func(t *testing.T) {
		s.t = t
		part()
		s.eventually(s.prometheus.gives(`max(hwrules_nodes{rule="driver",state="Ready"})`, "2"), s.prometheus.gives(`absent(ALERTS)`, "1"))
	})
	if s.t = whole; !passed {
		nodes, err := s.Kubectl("get", "nodes", "-o", `jsonpath={range .items[*]}{.metadata.name} {.metadata.annotations}{"\n"}{end}`)
		whole.Fatal(nodes, err)
	}
}

// fires checks that these alerts fire, and no other. Each is a name without Hwrules, a colon, and part of the summary.
func (s *story) fires(alerts ...string) func() error {
	return func() error {
		firing, err := s.prometheus.firing()
		others := maps.Clone(firing)
		for _, alert := range alerts {
			name, words, _ := strings.Cut(alert, ": ")
			if !strings.Contains(firing["Hwrules"+name], words) {
				return errors.Join(err, fmt.Errorf("%q does not fire; these do: %q", alert, firing))
			}
			delete(others, "Hwrules"+name)
			s.fired[name] = true
		}
		if len(others) > 0 {
			return fmt.Errorf("%v fire, and should not: %q", slices.Sorted(maps.Keys(others)), firing)
		}
		return err
	}
}

func (s *story) eventually(checks ...func() error) {
	s.t.Helper()
	lab.Eventually(s.t, patience, func() (err error) {
		for _, check := range checks {
			err = errors.Join(err, check())
		}
		return err
	})
}

func (s *story) stays(period time.Duration, check func() error) {
	s.t.Helper()
	lab.Consistently(s.t, period, check)
}

func (s *story) kubectl(command string) {
	s.t.Helper()
	_, err := s.Kubectl(strings.Fields(command)...)
	lab.Check(s.t, err)
}

func (s *story) put(configMap, documents string) {
	s.t.Helper()
	lab.Check(s.t, s.PutRules(s.t.Context(), namespace, configMap, documents))
}

func (s *story) roll(image, soak string) {
	s.t.Helper()
	s.put("rules", fill(s.t, "rules.yaml", "$IMAGE", image, "$SOAK", soak))
}

func (s *story) kustomized() {
	s.kubectl("apply --server-side --force-conflicts --dry-run=server --validate=strict -k " + lab.Root("deploy/kustomize/monitoring"))
}
