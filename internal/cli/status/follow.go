package status

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/stage"
)

const FollowPeriod = time.Second

// observer reads a cluster's status, once or again and again.
type observer struct {
	*connection.Cluster
	lastUsers deviceUsers
	lease     leaseWatch
}

// view is the nodes, and what the planner needs to forecast for them.
type view struct {
	planner   *rollout.Planner
	nodes     []*corev1.Node
	revisions map[string]*revision.Revision
}

func (v *view) forecast(node *corev1.Node) (rollout.Forecast, error) {
	return v.planner.Forecast(rollout.Input{Node: rollout.Read(node), Revisions: v.revisions, Now: time.Now()})
}

// status reads the controller's namespace, and reports on the nodes.
func (c *observer) status(ctx context.Context, nodes []*corev1.Node) (*Report, error) {
	s, err := c.Documents(ctx)
	if err != nil {
		return nil, err
	}
	if s.InForce == nil {
		// Just after an install, the controller has yet to start. One that is in another namespace will never come here.
		why := c.NotInstalled(ctx)
		if _, elsewhere := errors.AsType[objects.OtherInstall](why); elsewhere || errors.Is(why, objects.ErrUninstalled) {
			return nil, why
		}
		return &Report{Result: resultUnknown, NoController: why.Error(), neverRan: true}, nil
	}
	set, diags := ruleset.Assemble(s.InForce.Documents())
	if diags.HasErrors() {
		return nil, errors.New("the documents in force are not valid for this release of hwrules; use the controller's")
	}
	if s.Withdrawn {
		set, s.Stages = rollout.ForUninstall(set, s.Stages), stage.Record{}
	}
	revisions, err := c.Revisions(ctx)
	if err != nil {
		return nil, err
	}
	users, err := c.users(ctx, set, nodes)
	if err != nil {
		return nil, err
	}
	noController, err := c.whyNoController(ctx)
	if err != nil {
		return nil, err
	}
	planner := rollout.New(set, render.Options{}).WithStages(s.Stages)
	report := newStatusReport(&view{planner: planner, nodes: nodes, revisions: revisions}, s, users)
	report.NoController, report.lacksNFD = noController, report.awaitsScan() && c.lacksNFD()
	report.Result = report.result()
	return report, nil
}

// follow calls visit with a fresh report every second, until it is done or fails.
// Nodes come from a watch, because listing thousands of them that often would load the API server.
func (c *observer) follow(ctx context.Context, visit func(*Report) (done bool, err error)) error {
	// An informer would retry a wrong address or missing rights for ever.
	if _, err := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cached, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(c.CoreV1().RESTClient(), "nodes", "", fields.Everything()),
		ObjectType:    &corev1.Node{},
		Handler:       cache.ResourceEventHandlerFuncs{},
	})
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return ctx.Err()
	}

	for reached := false; ; {
		var nodes []*corev1.Node
		for _, node := range cached.List() {
			nodes = append(nodes, node.(*corev1.Node))
		}
		report, err := c.status(ctx, nodes)
		if err == nil {
			reached = true
			if done, err := visit(report); done || err != nil {
				return err
			}
		} else if !reached || apierrors.IsUnauthorized(err) {
			// Once the server has answered, other errors are retried: the rollout may be rebooting the API server's own node.
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(FollowPeriod):
		}
	}
}
