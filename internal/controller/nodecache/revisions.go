package nodecache

import (
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/budget"
)

// rejection is the API server's refusal of a DaemonSet.
type rejection struct {
	message string
	expires time.Time
}

// AddRevision remembers a revision read from a DaemonSet. A held node may have to keep it, whatever its rule now says.
func (c *Cache) AddRevision(rev *revision.Revision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if name := render.DaemonSetName(rev.Rule, rev.ID); c.revisions[name] == nil {
		c.revisions[name], c.inherited[name] = rev, true
	}
}

// Revisions returns those that have a DaemonSet or are about to get one, in no order. They must not be modified.
func (c *Cache) Revisions() []*revision.Revision {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.revisions))
}

// SparedFor returns how much longer a DaemonSet that an earlier leader made must stay, even if no node needs it.
// That leader's last writes may yet land, and label nodes for it.
func (c *Cache) SparedFor(name string) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sparedFor(name)
}

func (c *Cache) sparedFor(name string) time.Duration {
	if !c.inherited[name] {
		return 0
	}
	return max(0, PendingWriteLifetime-c.now().Sub(c.began))
}

// DesiredDaemonSet reports whether any node needs a DaemonSet, and renders it if its revision is known.
// If no node needs it, the revision is forgotten.
func (c *Cache) DesiredDaemonSet(name string) (daemonSet *appsv1.DaemonSet, needed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rule, id := render.SplitDaemonSetName(name)
	if c.ledger.Count(budget.Key{Kind: budget.RevisionUser, Name: rule, Detail: id}) == 0 {
		if c.sparedFor(name) > 0 {
			return nil, true
		}
		delete(c.revisions, name)
		delete(c.inherited, name)
		c.planner.ForgetDaemonSet(name)
		return nil, false
	}
	if rev := c.revisions[name]; rev != nil {
		return c.planner.DaemonSet(rev), true
	}
	return nil, true
}

// RejectDaemonSet holds the nodes that want a DaemonSet for rollout.RejectionLifetime.
// It returns false, and changes nothing, if an earlier rejection has not expired yet.
func (c *Cache) RejectDaemonSet(name, message string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.now()
	if now.Before(c.rejections[name].expires) {
		return false
	}
	c.rejections[name] = rejection{message: message, expires: now.Add(rollout.RejectionLifetime)}
	return true
}

// daemonSetErrors drops the rejections that have expired, and returns the messages of the rest.
func (c *Cache) daemonSetErrors() map[string]string {
	now := c.now()
	messages := map[string]string{}
	for name, r := range c.rejections {
		if now.Before(r.expires) {
			messages[name] = r.message
		} else {
			delete(c.rejections, name)
		}
	}
	return messages
}

// FileOf names the file that holds a rule, or gives "" if the rule is not in force.
func (c *Cache) FileOf(rule string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.planner.Set().Rule(rule); r != nil {
		return r.Pos.File
	}
	return ""
}
