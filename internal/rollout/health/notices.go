package health

import (
	"fmt"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Notice is a device's trouble, for `status` and for an Event on its node.
type Notice struct{ Reason, Message string }

// Notices returns those of a node's report.
func Notices(report protocol.NodeReport) []Notice {
	var notices []Notice
	for _, d := range report.Devices {
		if len(d.Faults) > 0 {
			notices = append(notices, Notice{"DeviceFaulty", d.DescribeFaults(report.Node)})
		}
		for _, warning := range d.Warnings {
			notices = append(notices, Notice{"DeviceSuspect", fmt.Sprintf("%s: %s", d.Hardware, warning)})
		}
	}
	return notices
}
