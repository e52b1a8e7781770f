package sriov

import (
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/cli/importer/manifest"
	"github.com/hwrules/hwrules/internal/cli/importer/report"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// OperatorKind is the kind of document that says where the operator acts.
const OperatorKind = "SriovOperatorConfig"

const workerRole = "node-role.kubernetes.io/worker"

// Operator holds what the input says of the operator, which changes only the nodes that run its daemon.
type Operator struct{ daemonSelector map[string]string }

// Add reports whether a document has the daemon's selector, as a SriovOperatorConfig or the chart's values do.
func (o *Operator) Add(root *yaml.Node) bool {
	for _, config := range []*yaml.Node{
		manifest.Field(root, "spec"), manifest.Field(root, "sriovOperatorConfig"), manifest.Field(root, "spec", "values", "sriovOperatorConfig"),
	} {
		if pairs := manifest.Entries(manifest.Field(config, "configDaemonNodeSelector")); len(pairs) > 0 {
			o.daemonSelector = map[string]string{}
			for _, pair := range pairs {
				o.daemonSelector[pair[0].Value] = yamldoc.Text(pair[1])
			}
			return true
		}
	}
	return false
}

// confine narrows a selector to the daemon's nodes. Those are the workers by default, but a selector that names a role knows better.
func (o Operator) confine(selector map[string]string, at diag.Position, log *report.Log) map[string]string {
	confined := maps.Clone(o.daemonSelector)
	if confined == nil {
		hasRole := func(role string) bool { _, has := selector[role]; return has }
		if hasRole(workerRole) || slices.ContainsFunc(manifest.ControlPlaneRoles, hasRole) {
			return selector
		}
		log.Warnf(at, "the operator acts only on nodes with the label %s, so that is added to the nodeSelector; if yours has a configDaemonNodeSelector, import its %s too",
			workerRole, OperatorKind)
		confined = map[string]string{workerRole: ""}
	}
	maps.Copy(confined, selector)
	return confined
}
