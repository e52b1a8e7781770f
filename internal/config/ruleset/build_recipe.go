package ruleset

import (
	"encoding/json"
	"io/fs"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hwrules/hwrules/pkg/rule"
)

// maxRecipe bounds a recipe as JSON. It reaches the builder in one environment variable, of which Linux allows 128 KiB.
const maxRecipe = 100 << 10

var (
	sha256Sum = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)
	commitID  = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)
	patchHunk = regexp.MustCompile(`(?m)^(@@ |diff --git )`)
)

// kernelDirAsCommand passes over a script with single quotes, since those would leave it to make.
var kernelDirAsCommand = regexp.MustCompile(`^[^']*\$\(KERNEL_DIR\)`)

func (c *checker) buildRecipe(at path, b *rule.Build) {
	if b.Image == "" {
		c.errorf(at, "build needs an image that has the compiler, or in which setup installs it")
	} else {
		c.image(at.in("image"), b.Image)
	}
	c.buildSource(at.in("source"), b.Source)
	// A patch is never expanded, but Makefiles write their own variables in the same way.
	for _, field := range []string{"setup", "command", "env", "patches"} {
		c.expands(at.in(field))
	}
	if len(b.Command) == 1 && kernelDirAsCommand.MatchString(b.Command[0]) {
		c.warnf(at.in("command"), "a shell runs $(KERNEL_DIR) as a command; write $KERNEL_DIR")
	}
	for i, patch := range b.Patches {
		if !patchHunk.MatchString(patch) {
			c.errorf(at.in("patches", i), "this is not a patch; expected the text of a unified diff, as git diff prints it, after |")
		}
	}
	if b.Directory != "" && !filepath.IsLocal(b.Directory) {
		c.errorf(at.in("directory"), "directory is %q; expected a path within the source, such as src", b.Directory)
	}
	if b.Firmware != "" && !filepath.IsLocal(strings.TrimPrefix(b.Firmware, "/")) {
		c.errorf(at.in("firmware"), "firmware is %q; expected a directory within the source, or an absolute one in the image", b.Firmware)
	}
	c.firmwareDownloads(at.in("firmwareDownloads"), b.FirmwareDownloads)
	for _, name := range sortedKeys(b.Env) {
		if !variableName.MatchString(name) || strings.HasPrefix(name, "HWRULES_") {
			c.errorf(at.in("env", name), "invalid variable name %q; expected letters, digits and _, not starting with a digit or HWRULES_", name)
		}
	}
	if b.Sign != nil && validation.IsDNS1123Subdomain(b.Sign.Secret) != nil {
		c.errorf(at.in("sign", "secret"), "invalid name %q; expected the name of a Secret", b.Sign.Secret)
	}
	// Each $ is sent as an escape of six characters.
	if encoded, _ := json.Marshal(b); len(encoded)+5*strings.Count(string(encoded), "$") > maxRecipe {
		c.errorf(at, "the build has more than %d KiB of text; put large patches into the source or the image", maxRecipe>>10)
	}
}

func (c *checker) buildSource(at path, s rule.BuildSource) {
	if kinds := slices.DeleteFunc([]string{s.URL, s.Git, s.Path}, func(field string) bool { return field == "" }); len(kinds) != 1 {
		c.errorf(at, "source needs exactly one of url, git and path")
		return
	}
	if s.SHA256 != "" && s.URL == "" {
		c.errorf(at.in("sha256"), "sha256 goes with url")
	}
	if s.Commit != "" && s.Git == "" {
		c.errorf(at.in("commit"), "commit goes with git")
	}
	switch {
	case s.URL != "":
		c.sourceURL(at.in("url"), s.URL, "https", "http")
		c.pin(at.in("sha256"), s.SHA256, sha256Sum, "the file's checksum, as sha256sum prints it")
	case s.Git != "":
		c.sourceURL(at.in("git"), s.Git, "https", "http", "git")
		c.pin(at.in("commit"), s.Commit, commitID, "all 40 digits of a commit's id, since a branch or a tag can move")
	case !strings.HasPrefix(c.checkVariables(at.in("path"), s.Path), "/"):
		c.errorf(at.in("path"), "path is %q; expected an absolute path in the builder image", s.Path)
	}
}

func (c *checker) firmwareDownloads(at path, downloads []rule.FirmwareDownload) {
	for i, firmware := range downloads {
		name := firmware.Name
		switch {
		case !fs.ValidPath(name) || name == ".":
			c.errorf(at.in(i, "name"), "name is %q; expected the name by which the driver asks for the file, such as vendor/chip.bin", name)
		case slices.ContainsFunc(downloads[:i], func(other rule.FirmwareDownload) bool { return other.Name == name }):
			c.errorf(at.in(i, "name"), "%s is named twice; remove one", name)
		}
		c.sourceURL(at.in(i, "url"), firmware.URL, "https", "http")
		c.pin(at.in(i, "sha256"), firmware.SHA256, sha256Sum, "the file's checksum, as sha256sum prints it")
	}
}

func (c *checker) sourceURL(at path, text string, schemes ...string) {
	rest := c.checkVariables(at, text)
	if strings.HasPrefix(text, "$(") {
		return // Only a node knows the scheme.
	}
	if parsed, err := url.Parse(rest); err != nil || !slices.Contains(schemes, parsed.Scheme) {
		c.errorf(at, "invalid URL %q; expected one that starts with %s://", text, strings.Join(schemes, ":// or "))
	}
}

// pin checks the field that ties a source to one content. If a variable gives it, the build checks it.
func (c *checker) pin(at path, value string, format *regexp.Regexp, expected string) {
	field := at[len(at)-1]
	switch {
	case value == "":
		c.errorf(at, "the source needs %s: %s", field, expected)
	case c.checkVariables(at, value) == value && !format.MatchString(value):
		c.errorf(at, "%s is %q; expected %s", field, value, expected)
	}
}
