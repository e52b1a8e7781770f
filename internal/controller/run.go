// Package controller carries out what package rollout decides. It elects a leader, and connects its watches to the
// reconcilers, which are the packages below this one. Start reading at lead.
package controller

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"

	"github.com/hwrules/hwrules/internal/controller/webhook"
	"github.com/hwrules/hwrules/internal/desired/render"
)

// Config is the controller's flags.
type Config struct {
	// Render.Namespace is the controller's own.
	Render      render.Options
	RulesDir    string
	DeleteGrace time.Duration
	Listen      string
	// WebhookListen is "" to serve no webhook.
	WebhookListen string
	// DRA says that the rights for rules with via: DRA have been granted.
	DRA bool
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
	if config.WebhookListen != "" {
		group.Go(func() error { return webhook.Serve(ctx, client, config.WebhookListen, config.Render.Namespace) })
	}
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
