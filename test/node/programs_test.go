package node_test

import (
	"context"
	"flag"
	"sync"
	"testing"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

var allStories = flag.Bool("all-stories", false, "also run the real programs' stories that take minutes")

const quickStory = "rtl-sdr"

// Each story has sockets and Rules of its own. They mostly wait, so several lanes run at once. More would starve the emulator.
var lanes = [][]struct {
	name string
	run  func(node)
}{
	{{"ups", upsStory}},
	{{"zigbee", zigbeeStory}},
	{{"rtl-sdr", rtlSDRStory}, {"dfu", dfuStory}, {"renamed", renamedResourceStory}},
	{{"conbee", conbeeStory}, {"zwave", zwaveStory}},
}

func TestRealProgramsKeepTheirDevices(t *testing.T) {
	n := alone(t)
	n.importPrograms()
	n.forgetSticksAtTheEnd()
	var running sync.WaitGroup
	for _, stories := range lanes {
		running.Go(func() {
			for _, story := range stories {
				t.Run(story.name, func(t *testing.T) {
					if !*allStories && story.name != quickStory {
						t.Skip("it mostly waits; run `make test-programs`")
					}
					story.run(node{n.Guest, t})
				})
			}
		})
	}
	running.Wait()

	_, err := n.hwrules("status", "--wait", "--timeout", patience.String())
	lab.Check(t, err)
}

const (
	upsSocket = iota + 1
	otherUPSSocket
	zigbeeSocket
	otherZigbeeSocket
	zwaveSocket
	conbeeSocket
	otherConbeeSocket
	radioSocket
	otherRadioSocket
	dfuSocket
	keyboardSocket
	renamedSocket
)

func in(socket int, usb guest.USB) guest.USB {
	usb.Socket = socket
	return usb
}

var (
	importOnce sync.Once
	importErr  error
)

func (n node) importPrograms() {
	n.t.Helper()
	importOnce.Do(func() { importErr = n.ImportPrograms(context.Background()) })
	lab.Check(n.t, importErr)
}

// forgetSticksAtTheEnd clears the host's record of distinct devices, so that the next test meets a new node.
func (n node) forgetSticksAtTheEnd() {
	n.t.Cleanup(func() { n.exec("rm", "-rf", protocol.StateDir+"/distinct") })
}

func (n node) disconnect(gadget *guest.Gadget) {
	n.t.Helper()
	lab.Check(n.t, gadget.Disconnect(context.Background()))
}

func (n node) connect(gadget *guest.Gadget) {
	n.t.Helper()
	lab.Check(n.t, gadget.Connect(context.Background()))
}
