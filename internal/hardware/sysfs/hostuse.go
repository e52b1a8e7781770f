package sysfs

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// HostUse is a network interface or a disk that the machine itself uses.
type HostUse struct {
	dir string
	// Why is a clause, such as "its interface eth0 is up".
	Why string
}

// HostUses is all that sysfs shows of that. It shows neither routes nor mount points, so any of them may be what the machine depends on.
type HostUses struct {
	scanner *Scanner
	all     []HostUse
}

const (
	netIndex = "class/net"
	// linkState and ioCounts are attributes of an interface and of a disk.
	linkState, ioCounts = "operstate", "stat"
)

// mountedDisks are globs of the entries that file systems have for each disk that they are mounted from.
var mountedDisks = []string{"fs/ext4/*", "fs/xfs/*", "fs/f2fs/*", "fs/erofs/*", "fs/btrfs/*/devices/*"}

// HostUses looks at every interface and disk that is not virtual.
func (s *Scanner) HostUses() HostUses {
	uses := HostUses{scanner: s}
	for _, dir := range s.realDirs(netIndex) {
		// The drivers of modems and of some USB adapters never say more than unknown.
		if state := text(dir, linkState); state == "up" || state == "unknown" {
			uses.all = append(uses.all, HostUse{dir, "its network interface " + filepath.Base(dir) + " is up"})
		}
	}
	mounted := s.mountedEntries()
	for _, dir := range s.realDirs("dev/block") {
		name := filepath.Base(dir)
		switch {
		case slices.ContainsFunc(mounted, func(entry string) bool { return filepath.Base(entry) == name }):
			uses.all = append(uses.all, HostUse{dir, "its disk " + name + " is mounted"})
		case len(list(filepath.Join(dir, "holders"))) > 0:
			uses.all = append(uses.all, HostUse{dir, "its disk " + name + " is part of a volume or an array"})
		// That is all that ZFS, swap and FAT show.
		case hasBeenWritten(dir):
			uses.all = append(uses.all, HostUse{dir, "its disk " + name + " has been written to since it appeared"})
		}
	}
	return uses
}

// Of says how the machine uses a device, or one that is behind it. It may give "".
func (u HostUses) Of(d Device) string {
	dirs := []string{d.Path}
	if strings.HasPrefix(d.Class, "0108") {
		dirs = append(dirs, u.scanner.detachedDirs(d)...)
	}
	for _, use := range u.all {
		if slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(use.dir+"/", dir+"/") }) {
			return use.Why
		}
	}
	return ""
}

// realDirs follows the links of an index. A node has hundreds of virtual interfaces, which are left out.
func (s *Scanner) realDirs(index string) []string {
	var dirs []string
	for _, entry := range list(filepath.Join(s.Root, index)) {
		dir := resolve(filepath.Join(s.Root, index), entry.Name())
		if !strings.Contains(dir, "/devices/virtual/") || strings.Contains(dir, nvmeSubsystems) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// mountedEntries returns paths below the root.
func (s *Scanner) mountedEntries() []string {
	var entries []string
	for _, glob := range mountedDisks {
		found, _ := fs.Glob(os.DirFS(s.Root), glob) // The patterns are valid.
		entries = append(entries, found...)
	}
	return entries
}

func hasBeenWritten(disk string) bool {
	const writes = 4
	counts := strings.Fields(text(disk, ioCounts))
	return len(counts) > writes && counts[writes] != "0"
}
