package testcase

import (
	"fmt"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/expose"
	"github.com/hwrules/hwrules/internal/node/health"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/pkg/device"
)

// Units returns what the case's node would offer, by resource. It asks the device plugin's own code, so the two agree.
func (c Case) Units(nodeName string, forecast rollout.Forecast, devices map[string]device.Spec, findings health.Findings) (map[string]int, error) {
	var resources []*expose.Resource
	for _, outcome := range forecast.Outcomes {
		if outcome.Revision == nil || outcome.Revision.Expose == nil {
			continue
		}
		resource, err := expose.New(render.ExposeSpec(outcome.Revision, devices))
		if err != nil {
			return nil, fmt.Errorf("rule %s: %w", outcome.Rule, err)
		}
		resources = append(resources, resource)
	}
	return expose.MadeUpUnits(resources, c.hardware, nodeName, findings), nil
}
