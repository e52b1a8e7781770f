package tracker

import (
	"context"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/node/expose"
)

// claimPoll is much shorter than Rescan, because a claim may be short, or its device may leave soon after it.
const claimPoll = 500 * time.Millisecond

// watchClaims signals that a program has claimed a followed device through libusb. The kernel announces no such claim.
func (t *Tracker) watchClaims(ctx context.Context) <-chan struct{} {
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
			if inventory, _ := t.Current(); len(claimed) == 0 && slices.ContainsFunc(inventory.Devices, expose.Device.HasUnrecordedClaim) {
				claimed <- struct{}{}
			}
		}
	}()
	return claimed
}
