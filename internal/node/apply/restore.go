package apply

import (
	"context"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/modules"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/apply/settings"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Restore takes back what disturbs nobody: a rule's live settings, and its block on the host's own modules.
// Unlike Undo it leaves the rule's holding, so it also serves a rule that stays or has been deleted.
func (h Host) Restore(ctx context.Context, spec protocol.Spec) error {
	return h.withLock(ctx, func(boot *records.Boot) error {
		persistent, err := h.Records.Persistent()
		if err != nil {
			return err
		}
		o := &change.Observation{Spec: spec, Boot: boot, Persistent: persistent}
		if err := modules.Unblock(change.Host(h), o); err != nil {
			return err
		}
		return settings.New(change.Host(h), o).Restore()
	})
}
