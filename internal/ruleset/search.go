package ruleset

import (
	"maps"

	"github.com/hwrules/hwrules/internal/expr"
	"github.com/hwrules/hwrules/internal/match"
	"github.com/hwrules/hwrules/pkg/device"
)

// Work is counted in steps of about one CEL operation, or one comparison of an id. It is not timed, so that a set
// always draws the same warnings.
const (
	// maxSearchWork takes about a tenth of a second. What is not found by then draws no warning.
	maxSearchWork = 4_000_000
	// maxQuestionWork keeps one pair of rules from using it all.
	maxQuestionWork = 60_000
	// nodeWork is the cost of making up a node, and labelWork what each label or change adds.
	nodeWork, labelWork = 50, 5
)

// search looks for made-up nodes on which rules apply. A node that it finds proves that they can; it may miss one.
type search struct {
	set      *Set
	work     int
	samplers map[string]*match.Sampler
	// publishers gives the Devices that write each label, and groups the members of each. The first question fills them.
	publishers map[string][]string
	groups     map[string][]*Rule
}

func newSearch(set *Set) *search { return &search{set: set, samplers: map[string]*match.Sampler{}} }

func (s *search) spend(work int) { s.work += work }

func (s *search) exhausted() bool { return s.work > maxSearchWork }

// afford spends work only if that much is left.
func (s *search) afford(work int) bool {
	if s.work+work > maxSearchWork {
		return false
	}
	s.spend(work)
	return true
}

func (s *search) sampler(name string) *match.Sampler {
	if s.samplers[name] == nil {
		s.samplers[name] = samplerOf(name, s.set.Devices[name])
	}
	return s.samplers[name]
}

func samplerOf(name string, spec device.Spec) *match.Sampler {
	sampler, err := match.NewSampler(&device.Device{Metadata: device.Metadata{Name: name}, Spec: spec})
	if err != nil {
		panic(err) // Only Devices without errors get into a set.
	}
	return sampler
}

func (s *search) index() {
	s.publishers, s.groups = map[string][]string{}, map[string][]*Rule{}
	for _, d := range s.set.AllDevices() {
		for _, key := range match.LabelKeys(d) {
			s.publishers[key] = append(s.publishers[key], d.Metadata.Name)
		}
	}
	for _, r := range s.set.Rules {
		if r.Spec.Group != "" {
			s.groups[r.Spec.Group] = append(s.groups[r.Spec.Group], r)
		}
	}
}

// question asks for a node on which some rules all apply.
type question struct {
	*search
	rules []*Rule
	limit int
	// devices are those whose labels the rules may read, and changes what may sway the rules.
	devices []*match.Sampler
	changes []change
}

func (s *search) ask(offers ...*offer) *question {
	if s.publishers == nil {
		s.index()
	}
	q := &question{search: s, limit: min(s.work+maxQuestionWork, maxSearchWork)}
	seen := map[*Rule]bool{}
	for _, o := range offers {
		q.rules = append(q.rules, o.Rule)
		q.gather(o.Rule, seen)
		q.gatherDevice(o.Spec.Expose.Device)
	}
	return q
}

func (q *question) exhausted() bool { return q.work > q.limit }

// findNode changes a node for as long as that brings the rules nearer to applying. It returns nil if they never do.
func (q *question) findNode(node madeUp) *expr.Node {
	for left := q.distance(node); left > 0; {
		var improved bool
		if node, left, improved = q.improve(node, left); !improved {
			return nil
		}
	}
	// Once the work has run out conditions go untried, so a rival of the same group may only seem not to match.
	if q.search.exhausted() {
		return nil
	}
	return q.facts(node)
}

// improve tries each change, and then each two, for a condition such as a && b, or a count of 2.
func (q *question) improve(node madeUp, left int) (madeUp, int, bool) {
	for i := -1; i < len(q.changes); i++ {
		base := node
		if i >= 0 {
			base = node.with(q.changes[i])
		}
		for _, c := range q.changes[max(i, 0):] {
			if q.exhausted() {
				return node, left, false
			}
			next := base.with(c)
			if distance := q.distance(next); distance < left {
				return next, distance, true
			}
		}
	}
	return node, left, false
}

// distance is 0 if all of the rules apply.
func (q *question) distance(node madeUp) int {
	t := trial{question: q, node: q.facts(node), known: map[*Rule]int{}}
	sum := 0
	for _, r := range q.rules {
		sum += t.obstacles(r)
	}
	return sum
}

// facts labels a node with the real matcher.
func (q *question) facts(node madeUp) *expr.Node {
	facts := node.facts()
	for _, d := range q.devices {
		q.spend(labelWork + d.Size*len(node.hardware))
		maps.Copy(facts.Labels, d.Labels(node.hardware, facts.Name))
	}
	q.spend(nodeWork + labelWork*len(facts.Labels))
	return facts
}
