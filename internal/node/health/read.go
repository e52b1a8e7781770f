package health

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

const (
	// readTimeout is how long a poll waits for all its reads. A driver that hangs can block one for ever.
	readTimeout = time.Second
	// maxAttribute is a page, which is all that the kernel's attributes hold.
	maxAttribute = 4096
	// maxFiles bounds what a glob stands for.
	maxFiles = 32
)

// The attributes that the built-in checks read.
const (
	configSpace = "config"
	pcieErrors  = "aer_dev_*fatal"
)

// reading is what one poll has found of a device.
type reading struct {
	// instance and binding change when the device, or its driver, goes and comes back. They are 0 while it is away.
	instance, binding uint64
	// attributes is by a check's attribute.
	attributes map[string]files
}

func (r reading) readsAllOnes() bool {
	ids := r.attributes[configSpace][configSpace]
	return ids == string(bytes.Repeat([]byte{0xff}, idBytes))
}

// idBytes are the vendor and the product, with which a configuration space begins.
const idBytes = 4

// attributesOf returns what the checks of a device read. A virtual function has no ids there, and always reads all ones.
func attributesOf(s Subject) []string {
	var names []string
	if s.Bus == sysfs.PCI && isPhysical(s.Device) {
		names = append(names, configSpace, pcieErrors)
	}
	for _, c := range s.checks {
		if c.Attribute != "" && !slices.Contains(names, c.Attribute) {
			names = append(names, c.Attribute)
		}
	}
	return names
}

// reader keeps an attribute that blocks from holding up any other, and from being read again meanwhile.
type reader struct{ underWay sync.Map }

// readAll returns a reading for each subject.
func (r *reader) readAll(subjects []Subject) []reading {
	type answer struct {
		subject   int
		attribute string
		files     files
	}
	readings, answers, done, asked := make([]reading, len(subjects)), make(chan answer), make(chan struct{}), 0
	defer close(done)
	for i, s := range subjects {
		readings[i] = reading{instance: inode(s.Path), binding: inode(filepath.Join(s.Path, "driver")), attributes: map[string]files{}}
		for _, attribute := range attributesOf(s) {
			key := [2]string{s.Path, attribute}
			if _, blocked := r.underWay.LoadOrStore(key, true); blocked {
				continue
			}
			asked++
			go func() {
				found := readAttribute(s.Path, attribute)
				r.underWay.Delete(key)
				select {
				case answers <- answer{i, attribute, found}:
				case <-done:
				}
			}()
		}
	}
	for deadline := time.After(readTimeout); asked > 0; asked-- {
		select {
		case a := <-answers:
			readings[a.subject].attributes[a.attribute] = a.files
		case <-deadline:
			return readings
		}
	}
	return readings
}

// inode tells the objects of sysfs apart, since it does not use their numbers again.
func inode(path string) uint64 {
	info, err := os.Lstat(path)
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Ino
}

// readAttribute follows no link out of the device, and reads nothing of one that sleeps, since that would wake it.
func readAttribute(dir, attribute string) files {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	if isAsleep(root) {
		return nil
	}
	names, _ := fs.Glob(root.FS(), attribute) // The pattern was checked with the Device.
	found := files{}
	for _, name := range names[:min(len(names), maxFiles)] {
		limit := maxAttribute + 1
		if name == configSpace {
			limit = idBytes
		}
		if text, ok := readUpTo(root, name, limit); ok && len(text) <= maxAttribute {
			found[name] = text
		}
	}
	return found
}

func isAsleep(root *os.Root) bool {
	runtime, _ := readUpTo(root, "power/runtime_status", maxAttribute)
	power, _ := readUpTo(root, "power_state", maxAttribute)
	return slices.Contains([]string{"suspended", "suspending", "resuming"}, strings.TrimSpace(runtime)) || strings.HasPrefix(power, "D3")
}

func readUpTo(root *os.Root, name string, limit int) (string, bool) {
	file, err := root.Open(name)
	if err != nil {
		return "", false
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)))
	return string(data), err == nil
}
