package records

import "slices"

// Setting is an attribute in sysfs that rules keep at a value.
type Setting struct {
	// Path is below /sys, and Name is how messages call it.
	Path string `json:"path"`
	Name string `json:"name"`
	// Inode changes when the kernel makes the attribute anew, with its default.
	Inode uint64 `json:"inode"`
	// Original is what it showed before the first write.
	Original string `json:"original"`
	Value    string `json:"value"`
	// Holders are by rule.
	Holders map[string]Holder `json:"holders"`
}

// Holder is how one rule has asked for a Setting.
type Holder struct {
	Attribute  string `json:"attribute"`
	Disruptive bool   `json:"disruptive,omitempty"`
}

// Setting returns the entry for a path, or nil.
func (b *Boot) Setting(path string) *Setting {
	if i := slices.IndexFunc(b.Settings, func(s Setting) bool { return s.Path == path }); i >= 0 {
		return &b.Settings[i]
	}
	return nil
}

// PutSetting adds an entry, or replaces that for the same path.
func (b *Boot) PutSetting(s Setting) {
	if held := b.Setting(s.Path); held != nil {
		*held = s
	} else {
		b.Settings = append(b.Settings, s)
	}
}

// DeleteSetting forgets a path.
func (b *Boot) DeleteSetting(path string) {
	b.Settings = slices.DeleteFunc(b.Settings, func(s Setting) bool { return s.Path == path })
}
