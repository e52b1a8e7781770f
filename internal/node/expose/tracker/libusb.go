package tracker

import (
	"context"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/node/expose"
)

// claimPoll is much shorter than Rescan, because a claim may be short, or its device may leave soon after it.
const claimPoll = 500 * time.Millisecond

// watchLibusbClaims signals that a program has claimed a followed device through libusb. The kernel announces no such claim.
func (t *Tracker) watchLibusbClaims(ctx context.Context) <-chan struct{} {
	if !t.Resource.Follow {
		return nil
	}
	claimed := make(chan struct{}, 1)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(claimPoll):
			}
			if inventory, _ := t.Current(); len(claimed) == 0 && slices.ContainsFunc(inventory.Devices, isNewlyClaimed) {
				claimed <- struct{}{}
			}
		}
	}()
	return claimed
}

// isNewlyClaimed reads only the interfaces' drivers, because a full scan costs too much to repeat at each poll.
func isNewlyClaimed(d expose.Device) bool {
	return d.AwaitsLibusbClaim() && slices.Contains(d.Found.ReadInterfaceDrivers(), expose.LibusbDriver)
}
