package prometheus_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hwrules/hwrules/test/internal/lab"
)

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query, AllValue string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr string }
	}
}

func (s *story) readDashboard() (d dashboard) {
	text, err := os.ReadFile(lab.Root("deploy/dashboard.json"))
	lab.Check(s.t, err)
	lab.Check(s.t, json.Unmarshal(text, &d))
	return d
}

// queries returns each panel's by its title, as Grafana sends them while every variable is at All.
func (d dashboard) queries() map[string][]string {
	var variables []string
	for _, variable := range d.Templating.List {
		variables = append(variables, "$"+variable.Name, variable.AllValue)
	}
	queries := map[string][]string{}
	for _, panel := range d.Panels {
		for _, target := range panel.Targets {
			queries[panel.Title] = append(queries[panel.Title], strings.NewReplacer(variables...).Replace(target.Expr))
		}
	}
	return queries
}

// dashboardCounts runs while each replica is scraped twice, and no rule exposes a device.
func (s *story) dashboardCounts() {
	queries := s.readDashboard().queries()
	for title, want := range map[string]string{"Leaders": "1", "Failed": "0", "Lost devices": "0", "Faulty devices": "0", "Nodes by state": "2", "Nodes by version": "2"} {
		s.eventually(s.prometheus.gives("sum("+queries[title][0]+")", want))
	}
}

func (s *story) dashboardHasData(since time.Time) {
	d := s.readDashboard()
	for title, queries := range d.queries() {
		for _, query := range queries {
			var data struct{ Result []struct{ Values [][2]any } }
			parameters := url.Values{"query": {query}, "start": {fmt.Sprint(since.Unix())}, "end": {fmt.Sprint(time.Now().Unix())}, "step": {"2"}}
			lab.Check(s.t, s.prometheus.get("query_range", parameters, &data))
			if len(data.Result) == 0 || !slices.ContainsFunc(data.Result[0].Values, func(sample [2]any) bool { return sample[1] != "NaN" }) {
				s.t.Errorf("panel %s: %s gives no number", title, query)
			}
		}
	}
	for _, variable := range d.Templating.List {
		if variable.Type != "query" {
			continue
		}
		var values []string
		call := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variable.Query)
		lab.Check(s.t, s.prometheus.get("label/"+call[2]+"/values", url.Values{"match[]": {call[1]}}, &values))
		if len(values) == 0 {
			s.t.Errorf("variable %s: %s gives no value", variable.Name, variable.Query)
		}
	}
}
