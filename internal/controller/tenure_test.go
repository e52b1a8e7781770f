package controller

import (
	"errors"
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func TestALeaderThatWasPausedWritesToNoNode(t *testing.T) {
	for pause, writes := range map[time.Duration]bool{time.Minute: true, 50 * time.Minute: false} {
		s := &script{holder: "me", renewed: time.Now(), patchCode: http.StatusOK}
		l, f := scriptedLeader(t, s)
		deposed := false
		l.depose = func() { deposed = true }
		// With the slot taken, b's write only says that it waits, and so is not fenced.
		f.wantSlot("a", true)

		l.tenure.renewed = time.Now().Add(-pause)
		if err := l.tenure.note(resourcelock.LeaderElectionRecord{RenewTime: metav1.Now()}, nil); err != nil {
			t.Fatal(err)
		}
		err := l.syncNode(t.Context(), "b")
		if wrote := s.wrote("/api/v1/nodes/b"); wrote != writes || deposed == writes || errors.Is(err, errLapsed) == writes {
			t.Errorf("after a pause of %s: wrote %t, deposed %t, error %v", pause, wrote, deposed, err)
		}
	}
}
