package sim

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/pkg/label"
)

const (
	// requestLimit is the API server's own limit on a request.
	requestLimit = time.Minute
	// leaseDuration is the controller's default.
	leaseDuration = 15 * time.Second
)

// fate is what befalls the sync of a node.
type fate int

const (
	delivered fate = iota
	requestLost
	responseLost
	landsLate
	// overtaken means that the watch catches up with the node while its pods are listed.
	overtaken
)

func (f fate) losesAnswer() bool { return f != delivered && f != overtaken }

// write is a patch of a node.
type write struct {
	node  *node
	patch []byte
	// fenced means that it was sent with a deadline before the end of the lease.
	fenced bool
	// podsWereRefused is the policy at the time of sending.
	podsWereRefused bool
	sentAt          time.Time
	// landsBy is when a late write lands, unless a turn lands it sooner.
	landsBy time.Time
	// documents are all those that were in force while it was on its way.
	documents []*ruleset.Set
}

// send reports whether the write is stored by the time that it returns.
func (w *world) send(request *write, outcome fate) bool {
	request.documents = []*ruleset.Set{w.files.inForce}
	request.podsWereRefused, request.sentAt = w.policy.refusesPods, w.now
	switch outcome {
	case requestLost:
		return false
	case landsLate:
		delay := pick(w.serial, time.Second, 10*time.Second, requestLimit)
		request.landsBy = w.now.Add(delay)
		w.inFlight = append(w.inFlight, request)
		w.logf("  a write to %s is delayed by up to %s:%s", request.node.name, delay, summary(request.node.read(request.appliedTo(request.node.object)).State))
		return false
	}
	return w.apply(request)
}

// appliedTo returns the patched node, with the resourceVersion that the patch is for.
func (request *write) appliedTo(object *corev1.Node) *corev1.Node {
	patched := object.DeepCopy()
	must(json.Unmarshal(request.patch, patched))
	// Decoding turns a null into "".
	isRemoved := func(_, value string) bool { return value == "" }
	maps.DeleteFunc(patched.Labels, isRemoved)
	maps.DeleteFunc(patched.Annotations, isRemoved)
	return patched
}

// apply stores a patch, unless the node has changed since it was planned.
func (w *world) apply(request *write) bool {
	n := request.node
	before, after := n.object, request.appliedTo(n.object)
	if after.ResourceVersion != before.ResourceVersion {
		return false
	}
	after.ResourceVersion = w.nextSerial()
	n.object = after
	w.logf("  %s is now%s", n.name, summary(n.state()))
	if w.fleet != nil {
		w.fleet.checkWrite(n, before)
	} else {
		w.checkWrite(n, before, request)
	}
	n.formerStates, n.tampered = append(n.formerStates, after.Annotations[label.StateAnnotation]), false
	return true
}

// land applies the late writes that are chosen, in the order in which they were sent.
func (w *world) land(chosen func(*write) bool) {
	var rest []*write
	for _, request := range w.inFlight {
		if chosen(request) {
			w.apply(request)
		} else {
			rest = append(rest, request)
		}
	}
	w.inFlight = rest
}

// waitOutLease is the time between two leaders. One with a pending write does not give up its lease, so its successor
// starts only when that has run out. By then each fenced write has landed or been abandoned. The others may still land.
func (w *world) waitOutLease() {
	if len(w.inFlight) == 0 {
		return
	}
	w.advanceClock(leaseDuration)
	w.inFlight = slices.DeleteFunc(w.inFlight, func(request *write) bool { return request.fenced })
}

// advanceClock lands each late write before its time is up.
func (w *world) advanceClock(d time.Duration) {
	w.now = w.now.Add(d)
	w.land(func(request *write) bool { return !request.landsBy.After(w.now) })
}
