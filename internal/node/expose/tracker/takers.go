package tracker

import (
	"log/slog"
	"time"

	"github.com/hwrules/hwrules/internal/node/expose"
	"github.com/hwrules/hwrules/internal/node/reportdir"
)

// takers follows the node's rules that take devices over.
type takers struct {
	dir string
	// orphanedAt holds, by rule, when its takeOver was first found without a pod.
	orphanedAt map[string]time.Time
}

// resources leaves out a rule whose pod has been gone for reportdir.PodGrace, so that a deleted rule gives its devices back.
func (t *takers) resources(now time.Time) []*expose.Resource {
	if t.dir == "" {
		return nil
	}
	var resources []*expose.Resource
	orphanedAt := map[string]time.Time{}
	for _, takeOver := range reportdir.TakeOvers(t.dir) {
		rule := takeOver.Spec.Rule
		if !takeOver.Live {
			since, known := t.orphanedAt[rule]
			if !known {
				since = now
			}
			if orphanedAt[rule] = since; now.Sub(since) >= reportdir.PodGrace {
				_ = reportdir.RemoveTakeOver(t.dir, rule) // If that fails, it is passed over again.
				continue
			}
		}
		resource, err := expose.New(takeOver.Spec)
		if err != nil {
			slog.Warn("a rule takes no device over", "rule", rule, "error", err)
			continue
		}
		resources = append(resources, resource)
	}
	t.orphanedAt = orphanedAt
	return resources
}
