package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"

	"github.com/hwrules/hwrules/internal/controller/objects"
)

// renewDeadline is how long after a renewal a leader may act. The rest of the lease is for its writes to land.
func (c Config) renewDeadline() time.Duration { return c.LeaseDuration * 2 / 3 }

// campaign waits for the lease, and leads for as long as it has it.
func campaign(ctx context.Context, client kubernetes.Interface, config Config, monitor *monitor) error {
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: config.Render.Namespace, Name: objects.Lease},
		Client:     client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: config.Identity},
	}
	l := newLeader(client, config, monitor)
	l.tenure.Interface = lock
	elected := make(chan context.Context, 1)
	// ReleaseOnCancel would also give the lease up after a failed renewal, and before the term has ended.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          l.tenure,
		LeaseDuration: config.LeaseDuration,
		RenewDeadline: config.renewDeadline(),
		RetryPeriod:   min(config.LeaseDuration*2/15, 2*time.Second),
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() {},
			OnNewLeader:      func(string) { monitor.ready.Store(true) },
		},
	})
	if err != nil {
		return fmt.Errorf("electing a leader: %w", err)
	}

	// The lease is renewed until the term's writes have ended.
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		elector.Run(election)
		close(ended)
	}()
	select {
	case <-ctx.Done():
	case term := <-elected:
		term, l.depose = context.WithCancel(term)
		stop := context.AfterFunc(ctx, l.depose)
		slog.Info("leading", "identity", config.Identity)
		err = l.lead(term)
		slog.Info("no longer leading")
		stop()
		l.depose()
	}
	resign()
	<-ended

	// A write that was cut off may yet land, and a successor that began at once would not count it.
	if ctx.Err() != nil && elector.IsLeader() && !l.fleet.inDoubt() {
		if err := release(lock); err != nil {
			slog.Warn("the lease is left to run out", "error", err)
		}
	}
	return err
}

// release spares the next leader the wait for the lease to run out.
func release(lock resourcelock.Interface) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	// A renewal that was cut off may land in between.
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, _, err := lock.Get(ctx)
		if err != nil || record.HolderIdentity != lock.Identity() {
			return err
		}
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		return lock.Update(ctx, *record)
	})
}

// fenced does something within a context that ends before another replica could become leader. A leader that was
// paused wakes with an old view of the cluster, by which it must not grant a slot, nor start or remove a pod.
func (l *leader) fenced(ctx context.Context, act func(context.Context) error) error {
	lease, err := l.client.CoordinationV1().Leases(l.namespace).Get(ctx, objects.Lease, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("confirming the lease: %w", err)
	}
	if holder := lease.Spec.HolderIdentity; holder == nil || *holder != l.config.Identity || lease.Spec.RenewTime == nil {
		l.depose()
		return errors.New("the lease has passed to another replica")
	}
	ctx, cancel := context.WithDeadline(ctx, lease.Spec.RenewTime.Add(l.config.renewDeadline()))
	defer cancel()
	if ctx.Err() != nil {
		return errLapsed
	}
	return act(ctx)
}
