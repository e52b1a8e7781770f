package node_test

import (
	"testing"

	"github.com/hwrules/hwrules/internal/release/image"
	"github.com/hwrules/hwrules/test/internal/lab"
)

func TestAHostsFirmwareFileIsBackAfterTheUndo(t *testing.T) {
	const searchPath, dir, file = "/sys/module/firmware_class/parameters/path", "/var/lib/vendor-firmware", "/var/lib/vendor-firmware/card.bin"
	n := alone(t)
	former := n.exec("cat", searchPath)
	t.Cleanup(func() { n.write(searchPath, former+"\x00") })
	n.exec("mkdir", "-p", dir)
	n.write(file, "the host's")
	n.exec("chmod", "0640", file)
	n.write(searchPath, dir)
	files := append(n.moduleFiles("/opt/lib/modules/"+n.Kernel+"/extra", "ts_bm"), image.File{Path: "/firmware/card.bin", Content: []byte("the rule's")})
	lab.Check(t, n.Import(t.Context(), "lab.test/firmware:1", image.Spec{Files: files}))

	history := n.record()
	n.change(func() {
		n.turnOn("replaces-firmware")
		n.awaitReady("replaces-firmware")
	})
	n.expect("the file", n.exec("cat", file), "the rule's")
	n.expect("whether replacing it took a slot", history().ever(draining), true)

	n.change(func() { n.turnOff("replaces-firmware") })
	n.expect("the file after the undo", n.exec("cat", file), "the host's")
	n.expect("the directory", n.exec("find", dir, "-type", "f", "-exec", "stat", "-c", "%n %a", "{}", "+"), file+" 640")
}
