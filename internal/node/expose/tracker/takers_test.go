package tracker

import (
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
	"github.com/hwrules/hwrules/pkg/device"
)

func TestATakeOverOutlivesItsPodOnlyForAWhile(t *testing.T) {
	dir, now, hasDevice := t.TempDir(), time.Now(), true
	watcher := takers{dir: dir}
	start := func(takeOver bool) *reportdir.Writer {
		writer := reportdir.NewWriter(dir, "mine")
		spec := protocol.Spec{Rule: "mine", Expose: &protocol.Expose{Device: "d", TakeOver: takeOver}, Devices: map[string]device.Spec{"d": {}}}
		if err := writer.PutTakeOver(spec); err != nil {
			t.Fatal(err)
		}
		return writer
	}
	expectAfter := func(what string, pause time.Duration, want int) {
		t.Helper()
		for _, now = range []time.Time{now, now.Add(pause)} {
			watcher.resources()
			watcher.forgetDeleted(func(string) bool { return hasDevice }, now)
		}
		if len(watcher.resources()) != want {
			t.Errorf("%s, there are not %d rules that take over", what, want)
		}
	}
	pod := start(true)
	expectAfter("while the pod runs", time.Hour, 1)
	_ = pod.Close()
	expectAfter("while it is replaced", reportdir.PodGrace-time.Second, 1)
	pod = start(true)
	expectAfter("under the next pod", time.Hour, 1)
	_ = pod.Close()
	hasDevice = false
	expectAfter("while the device is switched off", time.Hour, 1)
	hasDevice = true
	expectAfter("once the rule is deleted", reportdir.PodGrace, 0)
	watcher = takers{dir: dir}
	expectAfter("after a boot", 0, 0)

	_ = start(true).Close()
	defer start(false).Close()
	expectAfter("once the rule has lost the field", 0, 0)
}
