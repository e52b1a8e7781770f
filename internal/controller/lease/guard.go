// Package lease keeps a leader from acting once another replica may lead.
package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/objects"
)

// ErrExpired is the error of a leader that may no longer write.
var ErrExpired = errors.New("the lease has not been renewed in time")

// Guard is told of each renewal, and so knows without a request whether the leader may still write.
// The elector itself is too slow for that: after a pause of the process, it takes another RenewDeadline to notice.
type Guard struct {
	Leases   kube.Client[coordinationv1.Lease]
	Identity string
	// RenewDeadline is how long after a renewal a leader may act.
	RenewDeadline time.Duration
	Now           func() time.Time
	EndTerm       func()

	mu        sync.Mutex
	renewedAt time.Time
}

// Renewed extends the lease. One that has expired stays so, because another replica may have led in between.
func (g *Guard) Renewed(at time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.renewedAt.IsZero() || !g.expired() {
		g.renewedAt = at
	}
}

func (g *Guard) expired() bool { return g.Now().Sub(g.renewedAt) >= g.RenewDeadline }

// Check ends the term if the lease has expired. It makes no request.
func (g *Guard) Check() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.expired() {
		g.EndTerm()
		return ErrExpired
	}
	return nil
}

// Fenced reads the Lease, and then calls act with a context that ends before another replica could become leader.
// A leader that was paused wakes with an old view of the cluster. It must not grant a slot, or start or remove a pod, by that view.
func (g *Guard) Fenced(ctx context.Context, act func(context.Context) error) error {
	lease, err := g.Leases.Get(ctx, objects.Lease, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("confirming the lease: %w", err)
	}
	if holder := lease.Spec.HolderIdentity; holder == nil || *holder != g.Identity || lease.Spec.RenewTime == nil {
		g.EndTerm()
		return errors.New("the lease has passed to another replica")
	}
	ctx, cancel := context.WithTimeout(ctx, lease.Spec.RenewTime.Add(g.RenewDeadline).Sub(g.Now()))
	defer cancel()
	if ctx.Err() != nil {
		return ErrExpired
	}
	return act(ctx)
}
