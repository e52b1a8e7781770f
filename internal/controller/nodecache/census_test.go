package nodecache_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/controller/nodecache/cachetest"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/pkg/label"
)

func TestOnlyRealCountsOfRulesInForceAreLostDevices(t *testing.T) {
	c := cachetest.New(t)
	c.SetPlanner(rollout.New(rulesettest.Set(t,
		rulesettest.Rule("ups", `when: "true"`, `expose: {device: ups}`),
		rulesettest.Rule("zwave", `when: "true"`, `expose: {device: zwave}`)), render.Options{}))
	for _, count := range []string{"1", "2", "", "many", "99999999999999999999"} {
		node := cachetest.OutdatedNode("has-" + count)
		node.Labels[label.LostPrefix+"ups"], node.Labels[label.LostPrefix+"made-up"] = count, count
		c.Observe(nodecache.Trim(node))
	}
	if diff := cmp.Diff(map[string]int{"ups": 3, "zwave": 0}, c.Census().LostDevices); diff != "" {
		t.Error(diff)
	}
}
