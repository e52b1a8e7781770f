package cluster_test

import (
	"fmt"
	"testing"
)

func TestARestartSeesEveryPageOfALongList(t *testing.T) {
	r := newRig(t)
	// Lists are in the order of names, and a page has 100.
	for i := range 210 {
		r.check(r.AddNode(t.Context(), fmt.Sprint("m-", i), nil))
	}
	r.addNode("a", labels{"wanted": "yes"})
	r.addNode("z", labels{"wanted": "yes"})
	r.controller.Stop()
	r.put("rules", workloadRule("app", "v1", `nodeSelector: {matchLabels: {wanted: "yes"}}`))
	r.restartController()
	r.eventually(r.runs("app", "a", "z"))
}
