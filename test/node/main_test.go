// Package node_test runs the built image on a real kernel and kubelet.
//
// The suite boots and installs once. Every document in testdata is in force throughout, and a test
// turns its rules on by labelling the node. Tests run alone, then side by side, then the last one.
package node_test

import (
	"context"
	"flag"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// patience is far beyond what any step takes, because the emulator shares its cores.
const patience = 5 * time.Minute

var (
	installOnce sync.Once
	installErr  error

	// beside counts the unfinished tests that run side by side, and each holds company for reading.
	beside  sync.WaitGroup
	company sync.RWMutex
	// slot keeps tests from joining each other's changes, of which a node has one at a time.
	slot sync.Mutex
)

func TestMain(m *testing.M) {
	flag.Parse()
	// Two tests keep the guest busy, and more only slow it. The last test takes a third place while it waits.
	if err := flag.Set("test.parallel", "3"); err != nil {
		panic(err)
	}
	lab.Main(m)
}

// node is the guest, with hwrules installed, as one test sees it. Its methods end that test on an error.
type node struct {
	*guest.Guest
	t *testing.T
}

func installed(t *testing.T) node {
	t.Helper()
	g := guest.Shared(t)
	installOnce.Do(func() {
		var rules []string
		if rules, installErr = filepath.Glob("testdata/*.yaml"); installErr == nil {
			installErr = install.Hwrules(context.Background(), g, rules...)
		}
	})
	lab.Check(t, installErr)
	n := node{g, t}
	n.awaitLabel(label.Scanned, "true")
	return n
}

// alone gives a test the node to itself.
func alone(t *testing.T) node {
	t.Helper()
	n := installed(t)
	n.await(n.undisturbed)
	return n
}

// sideBySide shares the node with other tests, which use other modules and devices.
func sideBySide(t *testing.T) node {
	t.Helper()
	beside.Add(1)
	t.Cleanup(beside.Done)
	t.Parallel()
	company.RLock()
	t.Cleanup(company.RUnlock)
	return installed(t)
}

// last waits until every other test has ended.
func last(t *testing.T) node {
	t.Helper()
	t.Parallel()
	beside.Wait()
	return alone(t)
}

// withoutCompany lets a test that runs side by side do something that would disturb the others.
func withoutCompany(do func()) {
	company.RUnlock()
	defer company.RLock()
	company.Lock()
	defer company.Unlock()
	do()
}

// change runs steps that take the node's slot, and waits until it is free again.
func (n node) change(do func()) {
	n.t.Helper()
	slot.Lock()
	defer slot.Unlock()
	do()
	n.await(n.undisturbed)
}

// step runs a subtest. Each step leaves the node as it found it, so after a failure the rest would mean nothing.
func (n node) step(name string, do func(node)) {
	n.t.Helper()
	if !n.t.Run(name, func(t *testing.T) { do(node{n.Guest, t}) }) {
		n.t.FailNow()
	}
}

func (n node) await(check func() error) {
	n.t.Helper()
	lab.Eventually(n.t, patience, check)
}
