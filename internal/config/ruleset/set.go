// Package ruleset checks and compiles documents, each alone and then together. It is given the files, and reads nothing itself but time zones.
package ruleset

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/expr"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
	"github.com/hwrules/hwrules/rules"
)

// Set is documents that are valid together. It is never modified once built.
type Set struct {
	// Rules has dependencies before their dependents, and is otherwise by name.
	Rules []*Rule
	// Modes and Pools are by name.
	Modes []*Mode
	Pools []*Pool
	// Devices holds the shipped Devices and the users'.
	Devices map[string]device.Spec
	// UserDevices is by name.
	UserDevices []*device.Device
	// Documents are those that the set was made from, by kind and name.
	Documents []*Document

	rules        map[string]*Rule
	poolsByStage []string
}

// Rule returns the rule of that name, or nil.
func (s *Set) Rule(name string) *Rule { return s.rules[name] }

// Mode returns the WorkloadMode of that name, or nil.
func (s *Set) Mode(name string) *Mode {
	if i := slices.IndexFunc(s.Modes, func(m *Mode) bool { return m.Name == name }); i >= 0 {
		return s.Modes[i]
	}
	return nil
}

// Pool returns the Pool of that name, or nil.
func (s *Set) Pool(name string) *Pool {
	if i, found := slices.BinarySearchFunc(s.Pools, name, func(p *Pool, name string) int { return strings.Compare(p.Name, name) }); found {
		return s.Pools[i]
	}
	return nil
}

// Document returns the document with that ID, or nil.
func (s *Set) Document(id ID) *Document {
	if i, found := slices.BinarySearchFunc(s.Documents, id, (*Document).Compare); found {
		return s.Documents[i]
	}
	return nil
}

// DevicesText returns the users' Devices as the source reads them. It is JSON, which is YAML, so that no id is ever read as a number.
func (s *Set) DevicesText() string {
	var documents []string
	for _, d := range s.UserDevices {
		text, _ := json.Marshal(d) // It was encoded once before, for its fingerprint.
		documents = append(documents, string(text)+"\n")
	}
	return strings.Join(documents, "---\n")
}

// PoolsByStage names the pools, each after those in its after.
func (s *Set) PoolsByStage() []string { return s.poolsByStage }

// AllDevices returns the users' Devices, then the shipped ones that they do not replace.
func (s *Set) AllDevices() []*device.Device { return match.Override(shippedDevices(), s.UserDevices) }

// shippedDevices is one copy for every Set.
var shippedDevices = sync.OnceValue(rules.Devices)

// Rule is a compiled Rule.
type Rule struct {
	Name string
	Pos  diag.Position
	Spec rule.Spec
	// When and Selector are nil if absent.
	When     *expr.Condition
	Selector labels.Selector
	// Healthy is nil if absent.
	Healthy *expr.Condition
	// Devices are those that the rule names anywhere, sorted.
	Devices []string
	// Requires has, for each entry, the rules that satisfy it: one, or a group's members.
	Requires [][]string
	// After has groups replaced by their members.
	After []string
	// Vars is by name.
	Vars []Var
	// Kernels has one regular expression per kernel mapping. That of a literal leaves out any trailing +.
	Kernels []*regexp.Regexp
	// Timeout has its default applied.
	Timeout time.Duration
	// WaitFor is nil if absent.
	WaitFor labels.Selector
	// Pool names the Pool whose rdmaMode this rule was generated from.
	Pool string
	// ExposeAt says where the fields of expose are written.
	ExposeAt ExposePositions
}

// WaitTimeout returns how long the pods that WaitFor selects may take to finish.
func (r *Rule) WaitTimeout() time.Duration {
	if own := r.Spec.Rollout.WaitTimeout; own != nil {
		return own.Duration
	}
	return r.Timeout
}

// HasHostAction reports whether the rule changes or verifies a host.
func (r *Rule) HasHostAction() bool {
	return r.Spec.Driver != nil || len(r.Spec.Settings) > 0 || r.Spec.SRIOV != nil || r.Spec.VFIO != nil
}

// HasDaemon reports whether stopping the rule's pod changes the host: it has a driver.daemon, or a disruptive workload.
func (r *Rule) HasDaemon() bool { return hasDaemon(&r.Spec) }

func hasDaemon(s *rule.Spec) bool {
	return (s.Driver != nil && s.Driver.Daemon != nil) || (s.Workload != nil && s.Rollout.DisruptsAlways())
}

// ExposePositions holds the position of each field. If the rule has no resource, Resource is the position of device.
type ExposePositions struct{ Device, Resource, Follow, Path, Distinct diag.Position }

// Var is a compiled variable.
type Var struct {
	Name, Value string
	// Expression is nil for a literal.
	Expression *expr.Text
	// Pattern is anchored. A literal may lack one.
	Pattern *regexp.Regexp
	// MaxLength is the longest value that Pattern can check within expr.MaxWork.
	MaxLength int
}

// Mode is a compiled WorkloadMode.
type Mode struct {
	Name string
	Pos  diag.Position
	Spec rule.WorkloadModeSpec
	// Label has its default applied.
	Label string
	// Choose is nil if absent.
	Choose *expr.Text
}

// Pool is a compiled Pool.
type Pool struct {
	Name     string
	Pos      diag.Position
	Spec     rule.PoolSpec
	Selector labels.Selector
	Soak     time.Duration
	Windows  []Window
	// MinCanaries has its default applied.
	MinCanaries int
}
