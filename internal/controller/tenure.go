package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var errLapsed = errors.New("the lease has not been renewed in time")

// tenure is the lock of one term, and knows without a request whether the term may still write.
// The elector cannot say: after a pause of the process, it takes another renewDeadline to notice.
type tenure struct {
	resourcelock.Interface
	deadline time.Duration

	mu      sync.Mutex
	renewed time.Time
}

func (t *tenure) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return t.note(record, t.Interface.Create(ctx, record))
}

func (t *tenure) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return t.note(record, t.Interface.Update(ctx, record))
}

// note lets no renewal mend a lapse, during which another replica may have led.
func (t *tenure) note(record resourcelock.LeaderElectionRecord, err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil && (t.renewed.IsZero() || time.Since(t.renewed) < t.deadline) {
		t.renewed = record.RenewTime.Time
	}
	return err
}

// checkTenure ends the term if it has lapsed.
func (l *leader) checkTenure() error {
	l.tenure.mu.Lock()
	defer l.tenure.mu.Unlock()
	if time.Since(l.tenure.renewed) < l.tenure.deadline {
		return nil
	}
	l.depose()
	return errLapsed
}
