package nodesync

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/controller/lease"
)

// pauseAndSync lets a leader wake from a pause, renew its lease, and sync a node. The renew deadline is 40 minutes.
func pauseAndSync(t *testing.T, pause time.Duration) (wrote, stopped bool, err error) {
	s := &script{holder: "me", renewed: time.Now(), patchCode: http.StatusOK}
	l, nodes := scriptedLeader(t, s)
	l.Lease.EndTerm = func() { stopped = true }
	// With the slot taken, the write to b only says that b waits. It is not fenced, so only the guard can stop it.
	nodes.WantSlot("a", true)

	l.Lease.Now = func() time.Time { return time.Now().Add(pause) }
	l.Lease.Renewed(l.Lease.Now())
	err = l.sync(t.Context(), "b")
	return s.wrote("/api/v1/nodes/b"), stopped, err
}

func TestALeaderGoesOnAfterAShortPause(t *testing.T) {
	wrote, stopped, err := pauseAndSync(t, time.Minute)
	if !wrote {
		t.Error("the node was not written")
	}
	if stopped || errors.Is(err, lease.ErrExpired) {
		t.Errorf("the term ended: %t, with error %v; want it to go on", stopped, err)
	}
}

func TestALeaderThatWasPausedPastItsDeadlineWritesToNoNode(t *testing.T) {
	wrote, stopped, err := pauseAndSync(t, 50*time.Minute)
	if wrote {
		t.Error("the node was written")
	}
	if !stopped {
		t.Error("the term did not end")
	}
	if !errors.Is(err, lease.ErrExpired) {
		t.Errorf("got error %v, want %v", err, lease.ErrExpired)
	}
}
