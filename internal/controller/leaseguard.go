package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/hwrules/hwrules/internal/controller/objects"
)

var errLeaseExpired = errors.New("the lease has not been renewed in time")

// leaseGuard wraps the elector's lock to see each renewal, and so knows without a request whether the leader may still write.
// The elector itself is too slow for that: after a pause of the process, it takes another renewDeadline to notice.
type leaseGuard struct {
	resourcelock.Interface
	renewDeadline time.Duration

	mu        sync.Mutex
	renewedAt time.Time
}

func (g *leaseGuard) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if err := g.Interface.Create(ctx, record); err != nil {
		return err
	}
	g.recordRenewal(record.RenewTime.Time)
	return nil
}

func (g *leaseGuard) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if err := g.Interface.Update(ctx, record); err != nil {
		return err
	}
	g.recordRenewal(record.RenewTime.Time)
	return nil
}

// recordRenewal extends the lease. Once it has expired, a later renewal must not make this leader valid again,
// because another replica may have led in between.
func (g *leaseGuard) recordRenewal(at time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.renewedAt.IsZero() || time.Since(g.renewedAt) < g.renewDeadline {
		g.renewedAt = at
	}
}

func (g *leaseGuard) expired() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Since(g.renewedAt) >= g.renewDeadline
}

// checkLease ends the term if the lease has expired. It makes no request.
func (l *leader) checkLease() error {
	if l.lease.expired() {
		l.stopLeading()
		return errLeaseExpired
	}
	return nil
}

// fenced reads the Lease, and then calls act with a context that ends before another replica could become leader.
// A leader that was paused wakes with an old view of the cluster. It must not grant a slot, or start or remove a pod, by that view.
func (l *leader) fenced(ctx context.Context, act func(context.Context) error) error {
	lease, err := l.client.CoordinationV1().Leases(l.namespace).Get(ctx, objects.Lease, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("confirming the lease: %w", err)
	}
	if holder := lease.Spec.HolderIdentity; holder == nil || *holder != l.config.Identity || lease.Spec.RenewTime == nil {
		l.stopLeading()
		return errors.New("the lease has passed to another replica")
	}
	ctx, cancel := context.WithDeadline(ctx, lease.Spec.RenewTime.Add(l.config.renewDeadline()))
	defer cancel()
	if ctx.Err() != nil {
		return errLeaseExpired
	}
	return act(ctx)
}
