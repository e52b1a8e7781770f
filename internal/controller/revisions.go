package controller

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/budget"
)

// learn remembers a revision that a DaemonSet holds, which a node may have to keep whatever its rule now says.
func (f *fleet) learn(rev *revision.Revision) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if name := render.DaemonSetName(rev.Rule, rev.ID); f.revisions[name] == nil {
		f.revisions[name] = rev
	}
}

// reject holds the nodes that want a DaemonSet, for a while, and reports whether that is news.
func (f *fleet) reject(name, why string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.rejections[name] != "" {
		return false
	}
	f.rejections[name] = why
	time.AfterFunc(rollout.RejectionLifetime, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.rejections, name)
	})
	return true
}

// wanted says whether any node needs a DaemonSet, and returns it if its revision is known. An unneeded one is forgotten.
func (f *fleet) wanted(name string) (daemonSet *appsv1.DaemonSet, needed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	rule, id := render.SplitDaemonSetName(name)
	if f.ledger.Count(budget.Key{Kind: budget.RevisionUser, Name: rule, Detail: id}) == 0 {
		delete(f.revisions, name)
		return nil, false
	}
	if rev := f.revisions[name]; rev != nil {
		return f.planner.DaemonSet(rev), true
	}
	return nil, true
}

// fileOf names the file that holds a rule.
func (f *fleet) fileOf(rule string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.planner.Set().Rule(rule); r != nil {
		return r.Pos.File
	}
	return ""
}
