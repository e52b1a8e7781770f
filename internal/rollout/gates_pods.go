package rollout

import (
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// maxObstacles bounds the status, and the pods that the controller remembers of a node.
const maxObstacles = 3

// noPodIsInTheWay keeps a node from being drained in vain, or at the cost of a pod that nothing would bring back.
// Other people's pods are listed only once all gates are open; see Decision.NeedsPods. Until then it goes by those found earlier.
func noPodIsInTheWay(g gatekeeper, req request) *denial {
	newcomers := req.rules.filter(func(r *ruleState) bool { return !g.node.committed.covers(r.name) })
	if len(g.node.OtherPods) == 0 || len(newcomers) == 0 {
		return nil
	}
	scope := drainScope(g.node, g.rules, newcomers)
	if req.purpose == joinDisruption {
		// The rules that it joins take their labels with them too.
		scope.LostLabels = labelsLostWith(g.node, g.rules, g.rules.filter(g.node.disrupts))
	}
	if req.purpose == takeSlot {
		// Any stored disruption has lost its taint.
		scope.TaintedBy, scope.BegunAt = time.Time{}, time.Time{}
	}
	obstacles := scope.Obstacles(g.node.OtherPods)
	if len(obstacles) == 0 {
		return nil
	}
	denied := &denial{cause: inTheWay(obstacles)}
	for _, obstacle := range obstacles[:min(len(obstacles), maxObstacles)] {
		denied.obstacles = append(denied.obstacles, obstacle.Pod)
	}
	return denied
}

func inTheWay(obstacles []drain.Obstacle) cause {
	var others []string
	for _, obstacle := range obstacles[1:min(len(obstacles), maxObstacles)] {
		others = append(others, obstacle.Pod.Namespace+"/"+obstacle.Pod.Name)
	}
	if len(others) == 0 {
		return cause{state.PodInTheWay, obstacles[0].Why}
	}
	return because(state.PodInTheWay, "%s. Also in the way: %s", obstacles[0].Why, strings.Join(others, ", "))
}
