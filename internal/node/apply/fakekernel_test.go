package apply

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
)

// The methods here make a machine its own Kernel: each changes the tree as Linux changes sysfs.

var argument = regexp.MustCompile(`(\w+)=("[^"]*"|\S*)`)

func (m *machine) Load(file *kmod.File, arguments string) error {
	if err := m.call(strings.TrimSpace("load " + file.Name + " " + arguments)); err != nil {
		return err
	}
	for _, dependency := range file.Depends {
		if !kmod.ReadLive(m.Sys, dependency).Loaded {
			return syscall.ENOENT
		}
	}
	shown := map[string]string{}
	for _, name := range file.Parameters {
		shown[name] = "default"
	}
	for _, pair := range argument.FindAllStringSubmatch(arguments, -1) {
		shown[pair[1]] = strings.Trim(pair[2], `"`)
	}
	if value, ok := shown["flag"]; ok {
		shown["flag"] = cmp.Or(map[string]string{"1": "Y", "0": "N"}[value], "Y")
	}
	delete(shown, "hidden")
	m.insert(file.Name, shown, file.Depends...)
	if file.Name == "vfio_pci" {
		m.write(m.Sys, "bus/pci/drivers/vfio-pci/unbind", "")
	}
	return nil
}

func (m *machine) insert(name string, parameters map[string]string, depends ...string) {
	m.write(m.Sys, "module/"+name+"/initstate", "live\n")
	for key, value := range parameters {
		m.write(m.Sys, "module/"+name+"/parameters/"+key, value+"\n")
	}
	for _, dependency := range depends {
		m.write(m.Sys, "module/"+dependency+"/holders/"+name, "")
	}
}

func (m *machine) Unload(name string) error {
	if err := m.call("unload " + name); err != nil {
		return err
	}
	if live := kmod.ReadLive(m.Sys, name); len(live.Holders)+live.Users > 0 {
		return syscall.EAGAIN
	}
	m.rmmod(name)
	return nil
}

func (m *machine) rmmod(name string) {
	// Moved, since sysfs does not reuse an inode as a disk does.
	m.removed++
	m.must(os.Rename(filepath.Join(m.Sys, "module", name), filepath.Join(m.Root, "removed"+strconv.Itoa(m.removed))))
	links, _ := filepath.Glob(filepath.Join(m.Sys, "module/*/holders", name))
	for _, link := range links {
		m.must(os.Remove(link))
	}
}

func (m *machine) Write(file, value string) error {
	if err := m.call(filepath.Base(file) + " " + strings.Trim(value, "\n\x00")); err != nil {
		return err
	}
	device := filepath.Join(m.Sys, "bus/pci/devices", value)
	switch filepath.Base(file) {
	case "sriov_numvfs":
		if err := m.makeVFs(filepath.Base(filepath.Dir(file)), value); err != nil {
			return err
		}
	case "unbind":
		return os.Remove(filepath.Join(device, "driver"))
	case "drivers_probe":
		override, err := os.ReadFile(filepath.Join(device, "driver_override"))
		driver := cmp.Or(strings.TrimSpace(string(override)), m.native[value])
		if err != nil || driver == "" || m.refuses[driver] == value {
			return err
		}
		return os.Symlink("../../../bus/pci/drivers/"+driver, filepath.Join(device, "driver"))
	}
	return os.WriteFile(file, []byte(strings.Trim(value, "\x00")), 0o644)
}

// makeVFs refuses what the kernel does. The functions get the host's own driver at once.
func (m *machine) makeVFs(physical, value string) error {
	count, _ := strconv.Atoi(value)
	all, err := m.pciNow()
	m.must(err)
	existing := slices.DeleteFunc(all, func(d sysfs.Device) bool { return d.PhysFn != physical })
	if count > 0 && len(existing) > 0 {
		return syscall.EBUSY
	}
	m.must(m.tree.Unplug(existing...))
	for i := range count {
		virtual := function(vfOf(physical, i), "0200", "iavf", fmt.Sprint(physical, i))
		virtual.PhysFn = physical
		m.plug(virtual)
	}
	return nil
}

func vfOf(physical string, i int) string {
	return fmt.Sprintf("%s01.%d", physical[:len("0000:00:")], i)
}

func (m *machine) LacksKey(id []byte) bool { return m.keys != nil && !m.keys[string(id)] }

func (m *machine) Run(command []string) error {
	return m.call("run " + strings.Join(command, " "))
}

func (m *machine) call(text string) error {
	m.calls = append(m.calls, strings.TrimSpace(text))
	if m.onCall != nil {
		return m.onCall(text)
	}
	return nil
}
