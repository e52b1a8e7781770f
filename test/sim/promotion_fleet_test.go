package sim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/lastgood"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/pkg/label"
)

// A fleet has the pools canary, staging and production, and documents that are made for telling versions apart.
// Version 3 of each rule is broken.

// The labels of a fleet's nodes. The roles are also the usual names of the pools.
const (
	roleLabel  = "role"
	canary     = "canary"
	staging    = "staging"
	production = "production"
	// rareLabel is for hardware that no canary has, and cardLabel is the source's for the Device card.
	rareLabel = "rare"
	cardLabel = label.DevicePrefix + "card"
)

// firstForKernel7 is the first version of the driver that has an image for that kernel.
const firstForKernel7 = 4

var soaks = map[string]time.Duration{staging: 10 * time.Minute, production: time.Hour}

// cardIDs are the ids that each version of the Device card matches.
var cardIDs = map[int][]string{1: {"0001"}, 2: {"0001", "0002"}, 4: {"0002"}, 9: {"0001", "0002", "0009"}}

type fleet struct {
	*world
	fleetFiles
	oracle
	// cards has the id of each node's card.
	cards map[*node]string
	// backups are former versions of the ConfigMap hwrules-last-good.
	backups []*corev1.ConfigMap
}

type fleetFiles struct {
	// versions is by rule. That of card is its Device's, and 0 is for a deleted rule. The rule solo may be renamed to solo2.
	versions map[string]int
	// withStaging has that pool between the others, and paused sets production's maxUnavailable to 0.
	withStaging, paused, poolsGone bool
	minCanaries                    int
	// renamed and mistyped are by role.
	renamed  map[string]bool
	mistyped string
	promote  []string
	// extra has further rules, for scripts.
	extra string
}

func newFleet(withStaging bool, broken sabotage) *fleet {
	f := &fleet{oracle: newOracle(), cards: map[*node]string{}}
	f.fleetFiles = fleetFiles{
		versions: map[string]int{"drv": 1, "app": 1, "solo": 1, "card": 1}, withStaging: withStaging, poolsGone: true, minCanaries: 1, renamed: map[string]bool{},
	}
	f.world = newWorldWith(f, nil, nil, nil, nil, nil, nil)
	f.sabotage = broken
	f.noteFiles()
	for i, role := range []string{canary, canary, staging, production, production, ""} {
		f.cards[f.nodes[i]] = pick(i/4, "0001", "0002")
		f.setLabel(f.nodes[i], roleLabel, role)
		f.rescan(f.nodes[i])
	}
	f.setLabel(f.nodes[3], rareLabel, "true")
	// The first versions come before the Pools, which is quicker.
	f.restartController()
	f.rest()
	f.poolsGone = false
	f.save()
	f.rest()
	f.log = nil
	return f
}

func (f fleetFiles) poolName(role string) string {
	if f.renamed[role] {
		return role + "2"
	}
	return role
}

// before names the role that a role's edits must be proved in.
func (f fleetFiles) before(role string) string {
	if role == production && f.withStaging {
		return staging
	}
	return canary
}

func (f fleetFiles) files() []lastgood.File {
	var pools, rules string
	for _, role := range []string{canary, staging, production} {
		selected, more := role, ""
		if f.mistyped == role {
			selected += "-typo"
		}
		if role != canary {
			more = fmt.Sprintf(", after: %s, soak: %s, promote: [%s]", f.poolName(f.before(role)), soaks[role], strings.Join(f.promote, ", "))
		}
		if role != canary && f.before(role) == canary {
			more += fmt.Sprint(", minCanaries: ", f.minCanaries)
		}
		if role == production && f.paused {
			more += ", maxUnavailable: 0"
		}
		if role != staging || f.withStaging {
			pools += document("Pool", f.poolName(role), `nodeSelector: {matchLabels: {role: %s}}%s`, selected, more)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.versions)) {
		if f.versions[name] > 0 {
			rules += fleetRule(name, f.versions[name])
		}
	}
	files := []lastgood.File{{Name: "pools.yaml", Data: []byte(pools)}, {Name: "rules.yaml", Data: []byte(rules + f.extra)}}
	if f.poolsGone {
		return files[1:]
	}
	return files
}

func fleetRule(name string, version int) string {
	workload := fmt.Sprintf(`workload: {spec: {containers: [{name: main, image: "workload:%d"}]}}`, version)
	switch name {
	case "drv":
		return document("Rule", name, `nodeSelector: {}, vars: {VERSION: {expression: "annotation('%s', '%d')", pattern: "[0-9]"}},
  driver: {modules: [{name: drv, parameters: {version: $(VERSION)}}], kernelMappings: [{regexp: "^[6%s]", image: "drv:$(KERNEL_XYZ)"}]}`,
			versionAnnotation, version, pick(min(version/firstForKernel7, 1), "", "7"))
	case "app":
		return document("Rule", name, `nodeSelector: {}, requires: drv, %s`, workload)
	case "rare":
		return document("Rule", name, `nodeSelector: {matchLabels: {rare: "true"}}, %s`, workload)
	case "card":
		return document("Device", name, `match: [{pci: {vendor: "1234", device: ["%s"]}}]`, strings.Join(cardIDs[version], `", "`)) +
			document("Rule", name, `nodeSelector: {matchLabels: {%s: "true"}}, expose: {device: card}`, cardLabel)
	}
	return document("Rule", name, `nodeSelector: {}, %s`, workload)
}

// save lets the controller read the files.
func (f *fleet) save() {
	f.noteFiles()
	f.controller.load()
}

// rescan is the source, once the controller's Devices have reached it.
func (f *fleet) rescan(n *node) {
	labels := map[string]string{label.Scanned: "true", cardLabel: ""}
	if devices := f.configMaps.Named(objects.Devices); devices != nil && strings.Contains(devices.Data[objects.DevicesKey], `"`+f.cards[n]+`"`) {
		labels[cardLabel] = "true"
	}
	for key, value := range labels {
		if n.object.Labels[key] != value {
			f.setLabel(n, key, value)
		}
	}
	f.noteScan(n)
}

// advance gives every node some turns, and reports whether the cluster has come to rest.
func (f *fleet) advance(turns int) bool {
	for idle := 0; turns > 0; turns-- {
		if idle++; f.hasPoolsInForce() {
			f.lastStagedTurn = f.now
		}
		for _, n := range f.nodes {
			if f.step(n) {
				idle = 0
			}
		}
		// The controller looks at the pools once a second, and lets a pod live for five.
		f.pass(pick(min(idle, 1), 250*time.Millisecond, 3*time.Second))
		if idle > 2 {
			return true
		}
	}
	return false
}

func (f *fleet) rest() {
	if !f.advance(300) {
		f.violate(f.nodes[0], "the cluster never comes to rest")
	}
}

// soakThrough gives edits the time to pass every pool.
func (f *fleet) soakThrough() {
	for _, pause := range []time.Duration{deleteGrace, deleteGrace, soaks[staging], soaks[production], 0} {
		for _, n := range f.nodes {
			f.rescan(n)
		}
		f.rest()
		f.pass(pause)
	}
}

// waiting returns the editions that `status` lists.
func (f *fleet) waiting() (editions []string) {
	if !f.controller.documents.Loaded() {
		return nil
	}
	for _, pool := range f.controller.documents.Stages.Stored().Pools {
		for _, edit := range pool.Waiting {
			editions = append(editions, edit.Edition)
		}
	}
	slices.Sort(editions)
	return slices.Compact(editions)
}

// versionOf reads a revision's version. That of card is in its pod.
func versionOf(rev *revision.Revision, pod corev1.PodSpec) (version int) {
	switch rev.Rule {
	case "drv":
		version, _ = strconv.Atoi(rev.Driver.Modules[0].Parameters["version"])
	case "card":
		for candidate, ids := range cardIDs {
			if strings.Contains(pod.Containers[0].Env[0].Value, `["`+strings.Join(ids, `","`)+`"]`) {
				version = candidate
			}
		}
	default:
		version, _ = strconv.Atoi(strings.TrimPrefix(rev.Images()[0], "workload:"))
	}
	return version
}

// running returns the version of a rule that is ready on each node, or 0.
func (f *fleet) running(rule string) (versions []int) {
	for _, n := range f.nodes {
		versions = append(versions, n.readyVersion(rule))
	}
	return versions
}

func (n *node) readyVersion(rule string) int {
	if p := n.podOf(rule); p != nil && p.startedIn == n.machine.BootID() && p.object.DeletionTimestamp == nil {
		return versionOf(p.revision, p.object.Spec)
	}
	return 0
}
