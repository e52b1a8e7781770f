package prometheus_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// Every `for` and every range of the alerts is shortened to these.
const (
	pendingFor = 6 * time.Second
	lookback   = 20 * time.Second
)

var (
	forField = regexp.MustCompile(`(?m)^( +for:) \w+$`)
	aRange   = regexp.MustCompile(`\[\d+[mhd]\]`)
)

func shortenRanges(text string) string {
	return aRange.ReplaceAllString(text, "["+lookback.String()+"]")
}

// server is a running Prometheus.
type server struct{ url string }

// installOperator runs the Prometheus Operator, and declares a Prometheus whose account has no rights yet.
func installOperator(t *testing.T, c *lab.Cluster) {
	lab.Check(t, lab.Installed("prometheus", "prometheus-operator"))
	crds := []string{}
	for _, kind := range []string{"prometheuses", "podmonitors", "servicemonitors", "probes", "prometheusrules"} {
		crds = append(crds, "-f", lab.Root(".tools/prometheus-operator/crds/monitoring.coreos.com_"+kind+".yaml"))
	}
	for _, command := range [][]string{{"create"}, {"wait", "--for=condition=Established", "--timeout=2m"}} {
		_, err := c.Kubectl(append(command, crds...)...)
		lab.Check(t, err)
	}
	lab.Check(t, errors.Join(c.CreateNamespace(t.Context(), "monitoring"), c.Apply(fill(t, "stack.yaml", "$SERVER", c.Config.Host))))
	_, err := c.Run(lab.Command{
		Name: "prometheus-operator", Path: lab.Root(".tools/prometheus-operator/bin/operator"),
		Args: []string{"--web.listen-address=" + lab.Loopback(lab.FreePort()), "--prometheus-config-reloader=reloader:1", "--log-level=warn"},
		Env:  []string{"KUBECONFIG=" + c.System.Kubeconfig},
	})
	lab.Check(t, err)
}

// fill returns a file of testdata, with pairs of old and new text replaced.
func fill(t *testing.T, name string, pairs ...string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	lab.Check(t, err)
	return strings.NewReplacer(pairs...).Replace(string(text))
}

// startPrometheus does the work of the operator's pod: it runs Prometheus on the configuration and the rules that the operator has written.
func startPrometheus(t *testing.T, c *lab.Cluster) server {
	account, err := c.ServiceAccount(t.Context(), "monitoring", "prometheus")
	lab.Check(t, err)
	files := map[string]string{"token": account.Config.BearerToken, "ca.crt": string(account.Config.CAData)}
	lab.Eventually(t, patience, func() error { return readOperatorsFiles(t, c, files) })
	etc := t.TempDir()
	for name, text := range files {
		path := filepath.Join(etc, "prometheus", name)
		lab.Check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)))
	}
	address := lab.Loopback(lab.FreePort())
	_, err = c.Run(lab.Command{
		Name: "prometheus", Path: lab.Root(".tools/prometheus/root/usr/bin/prometheus"), Etc: etc,
		Args:  []string{"--config.file=/etc/prometheus/prometheus.yaml", "--storage.tsdb.path=" + c.Path("tsdb"), "--web.listen-address=" + address},
		Ready: lab.HTTPReady("http://" + address + "/-/ready"),
	})
	lab.Check(t, err)
	return server{"http://" + address}
}

// readOperatorsFiles fails until the operator has selected both of the chart's objects.
func readOperatorsFiles(t *testing.T, c *lab.Cluster, files map[string]string) error {
	secret, err := c.Client.CoreV1().Secrets("monitoring").Get(t.Context(), "prometheus-stack", metav1.GetOptions{})
	if err != nil {
		return err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(secret.Data["prometheus.yaml.gz"]))
	if err != nil {
		return err
	}
	config, err := io.ReadAll(unzipped)
	if err != nil || !bytes.Contains(config, []byte("podMonitor/"+namespace+"/")) {
		return errors.Join(err, errors.New("the operator has not selected the PodMonitor"))
	}
	files["prometheus.yaml"] = strings.NewReplacer("$(SHARD)", "0", "$(POD_NAME)", "prometheus-stack-0").Replace(string(config))

	rules, err := c.Client.CoreV1().ConfigMaps("monitoring").Get(t.Context(), "prometheus-stack-rulefiles-0", metav1.GetOptions{})
	if err != nil || len(rules.Data) == 0 {
		return errors.Join(err, errors.New("the operator has not selected the PrometheusRule"))
	}
	for name, text := range rules.Data {
		files[filepath.Join("rules", rules.Name, name)] = forField.ReplaceAllString(shortenRanges(text), "$1 "+pendingFor.String())
	}
	return nil
}

// get decodes the data of an answer of Prometheus' API.
func (s server) get(path string, parameters url.Values, data any) error {
	response, err := http.Get(s.url + "/api/v1/" + path + "?" + parameters.Encode())
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	answer := struct {
		Error string
		Data  any
	}{Data: data}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error == "" {
		return err
	}
	return fmt.Errorf("%s %v: %s", path, parameters, answer.Error)
}

// gives checks that a query has exactly one value now.
func (s server) gives(query, want string) func() error {
	return func() error {
		var data struct{ Result []struct{ Value [2]any } }
		if err := s.get("query", url.Values{"query": {query}}, &data); err != nil {
			return err
		}
		if len(data.Result) != 1 || data.Result[0].Value[1] != want {
			return fmt.Errorf("%s gives %v; want %s", query, data.Result, want)
		}
		return nil
	}
}

// firing returns the summary of each alert that fires, by its name.
func (s server) firing() (map[string]string, error) {
	var data struct {
		Alerts []struct {
			State               string
			Labels, Annotations map[string]string
		}
	}
	err := s.get("alerts", nil, &data)
	summaries := map[string]string{}
	for _, alert := range data.Alerts {
		if alert.State == "firing" {
			summaries[alert.Labels["alertname"]] = alert.Annotations["summary"]
		}
	}
	return summaries, err
}
