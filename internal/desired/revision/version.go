package revision

import (
	"cmp"
	"fmt"
	"strings"
)

// Version names the revision for people: by the variable that holds a version, else by a build's source, else by its first image.
// It is "" for a revision that has none of those.
func (r *Revision) Version() string {
	version := r.VarVersion
	if driver := r.Driver; version == "" && driver != nil && driver.Build != nil {
		source := driver.Build.Source
		version = cmp.Or(fmt.Sprintf("%.12s", source.Commit), lastElement(source.URL))
	}
	if images := append(r.DriverImages(), imagesIn(r.Workload)...); version == "" && len(images) > 0 {
		version = lastElement(images[0])
	}
	return fmt.Sprintf("%.63s", version)
}

// lastElement leaves out a registry or a server, and what follows a name: an image's digest if it has a tag, and a URL's query.
func lastElement(reference string) string {
	reference, _, _ = strings.Cut(reference, "?")
	name := reference[strings.LastIndexByte(reference, '/')+1:]
	if tagged, _, _ := strings.Cut(name, "@"); strings.Contains(tagged, ":") {
		return tagged
	}
	return name
}
