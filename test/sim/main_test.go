package sim

import (
	"log/slog"
	"runtime/debug"
	"testing"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	// The heap is tiny, and collecting it would take a third of the time.
	debug.SetGCPercent(1000)
	m.Run()
}
