// Package controller keeps a cluster as package plan decides. It watches, and writes; it decides nothing itself.
package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/hwrules/hwrules/internal/render"
	"github.com/hwrules/hwrules/internal/store"
)

// Config is the controller's flags.
type Config struct {
	// Render.Namespace is the controller's own.
	Render      render.Options
	RulesDir    string
	DeleteGrace time.Duration
	Listen      string
	// Identity tells this replica from the others.
	Identity      string
	LeaseDuration time.Duration
}

// Run serves health and metrics, and leads whenever it can, until ctx ends.
func Run(ctx context.Context, client kubernetes.Interface, config Config) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Listen)
	if err != nil {
		return fmt.Errorf("serving health and metrics: %w", err)
	}
	monitor := newMonitor()
	server := &http.Server{Handler: monitor.handler(), ReadHeaderTimeout: 10 * time.Second}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		// A lost lease ends a term, not the process: each term starts afresh from what the cluster holds.
		var err error
		for err == nil && ctx.Err() == nil {
			err = campaign(ctx, client, config, monitor)
		}
		return errors.Join(err, server.Close())
	})
	return group.Wait()
}

// campaign waits for the lease, and leads for as long as it has it.
func campaign(ctx context.Context, client kubernetes.Interface, config Config, monitor *monitor) error {
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: config.Render.Namespace, Name: store.Lease},
			Client:     client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: config.Identity},
		},
		LeaseDuration:   config.LeaseDuration,
		RenewDeadline:   config.LeaseDuration * 2 / 3,
		RetryPeriod:     config.LeaseDuration * 2 / 15,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() {},
			OnNewLeader:      func(string) { monitor.ready.Store(true) },
		},
	})
	if err != nil {
		return fmt.Errorf("electing a leader: %w", err)
	}

	// The lease is given up only once the term's writes have ended.
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		elector.Run(election)
		close(ended)
	}()
	defer func() {
		resign()
		<-ended
	}()

	select {
	case <-ctx.Done():
		return nil
	case term := <-elected:
		term, end := context.WithCancel(term)
		defer end()
		defer context.AfterFunc(ctx, end)()
		slog.Info("leading", "identity", config.Identity)
		defer slog.Info("no longer leading")
		return lead(term, client, config, monitor)
	}
}

// fence returns a context that ends before another replica could become leader. A slot is granted only
// within one, so that a leader that was paused cannot add a grant to those of its successor.
func (l *leader) fence(ctx context.Context) (context.Context, context.CancelFunc, error) {
	lease, err := l.client.CoordinationV1().Leases(l.namespace).Get(ctx, store.Lease, metav1.GetOptions{})
	if err != nil {
		return nil, nil, fmt.Errorf("confirming the lease: %w", err)
	}
	if holder := lease.Spec.HolderIdentity; holder == nil || *holder != l.config.Identity || lease.Spec.RenewTime == nil {
		return nil, nil, errors.New("the lease has passed to another replica")
	}
	fenced, cancel := context.WithDeadline(ctx, lease.Spec.RenewTime.Add(l.config.LeaseDuration*2/3))
	return fenced, cancel, nil
}
