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
	// orphans are those whose pod does not run, and unservedSince says how long a device of each has been there all the same.
	orphans       []string
	unservedSince map[string]time.Time
}

// resources includes the rules without a pod. That may be starting, or have left with a device that is switched off.
func (t *takers) resources() []*expose.Resource {
	if t.orphans = nil; t.dir == "" {
		return nil
	}
	var resources []*expose.Resource
	for _, takeOver := range reportdir.TakeOvers(t.dir) {
		resource, err := expose.New(takeOver.Spec)
		if err != nil {
			slog.Warn("a rule takes no device over", "rule", takeOver.Spec.Rule, "error", err)
			continue
		}
		if resources = append(resources, resource); !takeOver.Live {
			t.orphans = append(t.orphans, resource.Rule())
		}
	}
	return resources
}

// forgetDeleted takes a rule for deleted once its device has been there for reportdir.PodGrace, and no pod has come.
func (t *takers) forgetDeleted(hasDevice func(rule string) bool, now time.Time) {
	unservedSince := map[string]time.Time{}
	for _, rule := range t.orphans {
		since, known := t.unservedSince[rule]
		switch {
		case !hasDevice(rule):
		case !known:
			unservedSince[rule] = now
		case now.Sub(since) < reportdir.PodGrace || reportdir.RemoveTakeOver(t.dir, rule) != nil:
			unservedSince[rule] = since
		}
	}
	t.unservedSince = unservedSince
}
