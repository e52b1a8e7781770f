package guest

import (
	"bufio"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

// The further disks of Health, both 1af4:1042. Each has a root port to itself, and reads zeros.
const (
	AERDisk1 = "0000:03:00.0"
	AERDisk2 = "0000:04:00.0"
)

var aerDisks = map[string]string{AERDisk1: "aer1", AERDisk2: "aer2"}

var amd64WithAER = func() architecture {
	arch := amd64
	arch.devices = slices.Concat(arch.devices, []string{
		"pcie-root-port,addr=0a.0,id=port1,chassis=2", "virtio-blk-pci,bus=port1,id=aer1,aer=on,drive=zeros1",
		"pcie-root-port,addr=0b.0,id=port2,chassis=3", "virtio-blk-pci,bus=port2,id=aer2,aer=on,drive=zeros2",
	})
	arch.moreArgs = func(m *Machine) []string {
		return []string{
			"-blockdev", "null-co,node-name=zeros1,read-zeroes=on", "-blockdev", "null-co,node-name=zeros2,read-zeroes=on",
			"-monitor", "unix:" + m.file("monitor.sock") + ",server=on,wait=off",
		}
	}
	return arch
}()

// InjectPCIeError has one of those disks report a completion timeout, which is uncorrectable but not fatal.
func (m *Machine) InjectPCIeError(address string) error {
	monitor, err := net.Dial("unix", m.file("monitor.sock"))
	if err != nil {
		return err
	}
	defer monitor.Close()
	if err := monitor.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(monitor, "pcie_aer_inject_error %s COMP_TIME\n", aerDisks[address]); err != nil {
		return err
	}
	var said string
	for lines := bufio.NewScanner(monitor); lines.Scan(); {
		if said = lines.Text(); strings.HasPrefix(said, "OK id") {
			return nil
		}
	}
	return fmt.Errorf("QEMU has injected no error, and last said %q", said)
}
