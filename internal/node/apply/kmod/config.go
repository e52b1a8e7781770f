package kmod

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// configDirs are in modprobe's order: a file hides those of the same name in later directories.
var configDirs = []string{"/etc/modprobe.d", "/run/modprobe.d", "/usr/local/lib/modprobe.d", "/usr/lib/modprobe.d", "/lib/modprobe.d"}

var escaped = regexp.MustCompile(`\\(.)`)

// Config is the host's configuration of modules, from modprobe.d and on the kernel's command line.
type Config struct {
	options     map[string][]string
	commandLine map[string]string
	blacklist   map[string]bool
	pre, post   map[string][]string
}

// ReadConfig reads a host's configuration, except for the files with the ignored names.
func ReadConfig(root, commandLine string, ignored ...string) (*Config, error) {
	files := map[string]string{}
	for _, dir := range slices.Backward(configDirs) {
		entries, err := readDir(root, dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if name := entry.Name(); strings.HasSuffix(name, ".conf") && !entry.IsDir() && !slices.Contains(ignored, name) {
				files[name] = path.Join(dir, name)
			}
		}
	}
	c := newConfig()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text, err := readFile(root, files[name])
		if err != nil {
			return nil, err
		}
		c.parse(text)
	}
	c.parseCommandLine(commandLine)
	return c, nil
}

func newConfig() *Config {
	return &Config{
		options: map[string][]string{}, commandLine: map[string]string{}, blacklist: map[string]bool{},
		pre: map[string][]string{}, post: map[string][]string{},
	}
}

func (c *Config) parse(text string) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		fields := words(escaped.ReplaceAllString(strings.TrimSpace(line), "$1"))
		if len(fields) < 2 {
			continue
		}
		module := Name(fields[1])
		switch fields[0] {
		case "options":
			c.options[module] = append(c.options[module], fields[2:]...)
		case "blacklist":
			c.blacklist[module] = true
		case "softdep":
			var list map[string][]string
			for _, word := range fields[2:] {
				switch {
				case word == "pre:":
					list = c.pre
				case word == "post:":
					list = c.post
				case list != nil:
					list[module] = append(list[module], word)
				}
			}
		}
	}
}

func (c *Config) parseCommandLine(commandLine string) {
	for _, word := range words(commandLine) {
		if word == "--" {
			return // The remaining words are arguments for init.
		}
		key, value, _ := strings.Cut(word, "=")
		module, parameter, dotted := strings.Cut(key, ".")
		switch {
		case key == "modprobe.blacklist" || key == "module_blacklist":
			for name := range strings.SplitSeq(value, ",") {
				c.blacklist[Name(name)] = true
			}
		case dotted:
			c.options[Name(module)] = append(c.options[Name(module)], word[len(module)+1:])
			c.commandLine[Name(module)+"."+Name(parameter)] = strings.Trim(value, `"`)
		}
	}
}

// Arguments returns what a module is loaded with: the host's options, then the given parameters, which override them.
// The parameters must have passed CleanParameters.
func (c *Config) Arguments(module string, parameters map[string]string) string {
	kept := slices.DeleteFunc(slices.Clone(c.options[module]), func(option string) bool {
		key, _, _ := strings.Cut(option, "=")
		_, overridden := parameters[Name(key)]
		// An open quote would swallow the rule's parameters.
		return overridden || strings.Count(option, `"`)%2 == 1
	})
	return strings.TrimSpace(strings.Join(append(kept, Format(parameters)), " "))
}

// FromCommandLine returns a parameter's value on the kernel's command line.
func (c *Config) FromCommandLine(module, parameter string) (string, bool) {
	value, ok := c.commandLine[module+"."+parameter]
	return value, ok
}

// Blacklisted reports whether the host keeps a module from being loaded for a device.
func (c *Config) Blacklisted(module string) bool { return c.blacklist[module] }

// readFile resolves symbolic links as if root were /. A missing file is empty.
func readFile(root, name string) (string, error) {
	file, err := securejoin.SecureJoin(root, name)
	if err != nil {
		return "", err
	}
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(data), err
}

func readDir(root, name string) ([]os.DirEntry, error) {
	dir, err := securejoin.SecureJoin(root, name)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}
