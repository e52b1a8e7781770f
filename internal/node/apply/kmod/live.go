package kmod

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Live is a module as sysfs shows it. The zero value is one that is not there.
type Live struct {
	// Loaded is false for a built-in module.
	Loaded bool
	// Initializing is true while a loaded module's init function still runs.
	Initializing bool
	// Builtin is true only for the built-in modules that sysfs shows: those with a parameter or a version.
	Builtin bool
	Inode   uint64
	// Holders are the modules that use it, and Users counts its other references.
	Holders []string
	Users   int
	// Parameters holds those that can be read.
	Parameters map[string]string
}

// ReadLive reads a module's directory. What cannot be read counts as absent, since the module may be unloaded meanwhile.
func ReadLive(sys, name string) Live {
	dir := filepath.Join(sys, "module", name)
	info, err := os.Stat(dir)
	if err != nil {
		return Live{}
	}
	state, loadable := attribute(dir, "initstate")
	live := Live{Loaded: loadable && state != "going", Initializing: state == "coming", Builtin: !loadable, Parameters: map[string]string{}}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		live.Inode = stat.Ino
	}
	holders, _ := os.ReadDir(filepath.Join(dir, "holders"))
	for _, holder := range holders {
		live.Holders = append(live.Holders, holder.Name())
	}
	text, _ := attribute(dir, "refcnt")
	if count, err := strconv.Atoi(text); err == nil {
		live.Users = max(0, count-len(holders))
	}
	parameters, _ := os.ReadDir(filepath.Join(dir, "parameters"))
	for _, parameter := range parameters {
		if value, ok := attribute(filepath.Join(dir, "parameters"), parameter.Name()); ok {
			live.Parameters[Name(parameter.Name())] = value
		}
	}
	return live
}

func attribute(dir, name string) (string, bool) {
	data, err := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSuffix(string(data), "\n"), err == nil
}
