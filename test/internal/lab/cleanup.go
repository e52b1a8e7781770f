package lab

import (
	"slices"
	"sync"
)

var cleanups struct {
	sync.Mutex
	funcs []func()
}

// AtCleanup registers f with [Cleanup].
func AtCleanup(f func()) {
	cleanups.Lock()
	defer cleanups.Unlock()
	cleanups.funcs = append(cleanups.funcs, f)
}

// Cleanup stops every cluster and removes what was built. [Main] calls it;
// other programs do so before they exit.
func Cleanup() {
	cleanups.Lock()
	defer cleanups.Unlock()
	for _, f := range slices.Backward(cleanups.funcs) {
		f()
	}
	cleanups.funcs = nil
}
