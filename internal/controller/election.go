package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"

	"github.com/hwrules/hwrules/internal/controller/lease"
	"github.com/hwrules/hwrules/internal/controller/objects"
)

// renewDeadline is how long after a renewal a leader may act. The rest of the lease is for its writes to land.
func (c Config) renewDeadline() time.Duration { return c.LeaseDuration * 2 / 3 }

// guardedLock tells the guard of each renewal.
type guardedLock struct {
	resourcelock.Interface
	guard *lease.Guard
}

func (l guardedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renewed(record, l.Interface.Create(ctx, record))
}

func (l guardedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renewed(record, l.Interface.Update(ctx, record))
}

func (l guardedLock) renewed(record resourcelock.LeaderElectionRecord, err error) error {
	if err == nil {
		l.guard.Renewed(record.RenewTime.Time)
	}
	return err
}

// campaign waits for the lease, and leads for as long as it has it.
func campaign(ctx context.Context, client kubernetes.Interface, config Config, monitor *monitor) error {
	// This comes first, so that a second install does not even make a Lease.
	if !awaitMandate(ctx, client, config.Render.Namespace, monitor) {
		return nil
	}
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: config.Render.Namespace, Name: objects.Lease},
		Client:     client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: config.Identity},
	}
	guard := &lease.Guard{Leases: client.CoordinationV1().Leases(config.Render.Namespace), Identity: config.Identity, RenewDeadline: config.renewDeadline(), Now: time.Now}
	elected := make(chan context.Context, 1)
	// ReleaseOnCancel is not set, because it would also give the lease up after a failed renewal, while writes are still running.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          guardedLock{lock, guard},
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

	// The election outlives ctx, so that the lease is renewed until the term's last write has returned.
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		elector.Run(election)
		close(ended)
	}()
	writesPending := false
	select {
	case <-ctx.Done():
	case term := <-elected:
		term, guard.EndTerm = context.WithCancel(term)
		stop := context.AfterFunc(ctx, guard.EndTerm)
		// Two installs that start together have both found no Lease.
		if awaitMandate(term, client, config.Render.Namespace, monitor) {
			slog.Info("leading", "identity", config.Identity)
			writesPending, err = lead(term, client, config, guard, monitor)
			slog.Info("no longer leading")
		}
		stop()
		guard.EndTerm()
	}
	resign()
	<-ended

	// With a write pending, the lease is left to run out: a successor that began at once would not count that write.
	if ctx.Err() != nil && elector.IsLeader() && !writesPending {
		if err := releaseLease(lock); err != nil {
			slog.Warn("the lease is left to run out", "error", err)
		}
	}
	return err
}

// awaitMandate returns true once no other namespace has an earlier install and this one is not uninstalled, and false if ctx ends first.
func awaitMandate(ctx context.Context, client kubernetes.Interface, namespace string, monitor *monitor) bool {
	backoff := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Cap: 10 * time.Second, Steps: math.MaxInt}
	err := backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		err := objects.CheckOnlyInstall(ctx, client, namespace)
		if err == nil {
			err = objects.CheckNotUninstalled(ctx, client, namespace)
		}
		// A tool that waits for the Deployment would otherwise be slow to see the commit that removes it.
		if errors.Is(err, objects.ErrUninstalled) {
			monitor.ready.Store(true)
		}
		if err != nil {
			slog.Error("doing nothing", "error", err)
		}
		return err == nil, nil
	})
	return err == nil
}

// releaseLease spares the next leader the wait for the lease to run out.
func releaseLease(lock resourcelock.Interface) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	// A cancelled renewal may still land between the read and the update, which then conflicts.
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, _, err := lock.Get(ctx)
		if err != nil || record.HolderIdentity != lock.Identity() {
			return err
		}
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		return lock.Update(ctx, *record)
	})
}
