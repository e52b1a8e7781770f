package source

import (
	"context"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func (n *node) await(what string, done func() bool) {
	n.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatalf("waited in vain for %s; the file has %q", what, n.names())
		}
	}
}

func TestRunFollowsFilesAndLeavesItsOwn(t *testing.T) {
	n := newNode(t, widget)
	n.cfg.Grace = 0
	n.restart()
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- n.Run(ctx) }()
	defer func() {
		stop()
		n.must(<-stopped)
		n.expect("intel-gpu legacy renamed scanned")
	}()
	awaitNames := func(want string) { n.await(want, func() bool { return n.names() == want }) }

	awaitNames("scanned")
	n.write("devices/a.yaml", deviceYAML("widget", "1234"))
	awaitNames("scanned widget")
	n.write("devices/a.yaml", deviceYAML("renamed", "1234"))
	n.write("nfd/nfd-worker.conf", `sources: {custom: [{name: legacy, matchOn: [{usbId: {vendor: ["1234"]}}]}]}`)
	awaitNames("legacy renamed scanned")
	n.must(n.Plug(gpu))
	n.Rescan()
	awaitNames("intel-gpu legacy renamed scanned")
}

func TestWriteIsFollowedByOneTouch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, gpu)
		go func() { _ = n.loop(t.Context(), n.step) }()
		time.Sleep(time.Minute)
		info, err := os.Stat(n.path("features.d/hwrules"))
		n.must(err)
		if delay := info.ModTime().Sub(n.now); delay <= time.Second || delay > 1200*time.Millisecond {
			t.Errorf("last touched %s after the write, want just over a second", delay)
		}
	})
}

func TestStormOfEventsIsCoalesced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t)
		scans, last := 0, time.Time{}
		go func() {
			_ = n.loop(t.Context(), func(now time.Time) (time.Time, error) {
				scans, last = scans+1, now
				return now.Add(time.Hour), nil
			})
		}()
		for range 1000 {
			time.Sleep(time.Millisecond)
			n.Rescan()
		}
		end := time.Now()
		time.Sleep(time.Minute)
		synctest.Wait()
		if scans > 13 || last.Before(end) {
			t.Errorf("%d scans, the last %s after the storm; want about 10, and one after it", scans, last.Sub(end))
		}
	})
}
