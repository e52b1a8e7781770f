package build

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// installDependencies gives the builder what a Debian package depends on, as installing the package would.
// Much of that is only for using the driver, so the error counts only if the build then fails.
func (b Builder) installDependencies(ctx context.Context, deb string) error {
	var fields strings.Builder
	if err := b.runInto(ctx, &fields, b.Work, "dpkg-deb", "--show", "--showformat=${Pre-Depends},${Depends}", deb); err != nil {
		return fmt.Errorf("the package's dependencies cannot be read: %w", err)
	}
	needed := dependenciesIn(fields.String())
	ctx, cancel := withNetworkDeadline(ctx)
	defer cancel()
	satisfy := func(dependencies ...string) error {
		apt := []string{"apt-get", "satisfy", "--yes", "--no-install-recommends", "--no-remove", "--"}
		return b.run(ctx, b.Work, slices.Concat(apt, dependencies)...)
	}
	// An image that has them all needs no network.
	if len(needed) == 0 || satisfy(needed...) == nil {
		return nil
	}
	if b.run(ctx, b.Work, "apt-get", "update") == nil && satisfy(needed...) == nil {
		return nil
	}
	var unmet []string
	var cause error
	for _, dependency := range needed {
		if err := satisfy(dependency); err != nil {
			unmet, cause = append(unmet, dependency), err
		}
	}
	if cause == nil {
		return nil
	}
	return fmt.Errorf("the package depends on %s, which could not be installed: %w", strings.Join(unmet, ", "), cause)
}

// kernelPackage would bring some other kernel than the node's, whose headers the build has already.
var kernelPackage = regexp.MustCompile(`(^|\| ?)(linux|proxmox|pve|raspberrypi-kernel)-(headers|image)`)

// dependenciesIn splits a field such as Depends. Each part may have alternatives and versions, which are left to apt.
func dependenciesIn(field string) []string {
	var dependencies []string
	for part := range strings.SplitSeq(field, ",") {
		if part = strings.TrimSpace(part); part != "" && !kernelPackage.MatchString(part) {
			dependencies = append(dependencies, part)
		}
	}
	return dependencies
}
