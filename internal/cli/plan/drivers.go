package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/resolve"
	"github.com/hwrules/hwrules/internal/desired/revision"
)

// driverFlags ask whether each node would have its drivers, as before a kernel upgrade.
type driverFlags struct {
	kernel      string
	checkImages bool
}

func addDriverFlags(cmd *cobra.Command) *driverFlags {
	f := &driverFlags{}
	cmd.Flags().StringVar(&f.kernel, "kernel", "", "plan for the same nodes after they have booted this kernel `release`")
	cmd.Flags().BoolVar(&f.checkImages, "check-images", false, "ask the registries whether each driver's images exist, and exit 1 if a node would lack a driver")
	return f
}

func (f *driverFlags) given() bool { return f.kernel != "" || f.checkImages }

// driverReport is what those flags add to a plan.
type driverReport struct {
	// Missing are the drivers that nodes would be left without, and Built those that they would have to build.
	Missing []nodeDriver `json:"missing"`
	Built   []nodeDriver `json:"built"`
	// Unchecked are those about whose images a registry gave no answer.
	Unchecked []nodeDriver `json:"unchecked"`
}

type nodeDriver struct {
	Node    string `json:"node"`
	Rule    string `json:"rule"`
	Message string `json:"message,omitempty"`
}

// report gives the input's nodes the kernel of --kernel, so it must come before the plan.
func (f *driverFlags) report(ctx context.Context, input *planInput) (*driverReport, error) {
	report := &driverReport{Missing: []nodeDriver{}, Built: []nodeDriver{}, Unchecked: []nodeDriver{}}
	checked := map[imageFor]error{}
	for _, node := range input.nodes {
		before, err := input.forecast(node)
		if err != nil {
			return nil, fmt.Errorf("node %s: %w", node.Name, err)
		}
		after := before
		if f.kernel != "" {
			bootKernel(node, f.kernel)
			if after, err = input.forecast(node); err != nil {
				return nil, fmt.Errorf("node %s: %w", node.Name, err)
			}
		}
		for i := range after.Verdicts {
			verdict := &after.Verdicts[i]
			driver := nodeDriver{Node: node.Name, Rule: verdict.Rule.Name, Message: whyWithoutDriver(&before.Verdicts[i], verdict)}
			if rev := verdict.Revision; driver.Message == "" && rev != nil && rev.Driver != nil && verdict.SkippedBy == "" {
				if rev.BuildKey != "" {
					report.Built = append(report.Built, driver)
				}
				if err := f.checkImagesOf(ctx, rev, node.Status.NodeInfo.Architecture, checked); errors.Is(err, errUnchecked) {
					report.Unchecked = append(report.Unchecked, nodeDriver{Node: driver.Node, Rule: driver.Rule, Message: err.Error()})
				} else if err != nil {
					driver.Message = err.Error()
				}
			}
			if driver.Message != "" {
				report.Missing = append(report.Missing, driver)
			}
		}
	}
	return report, nil
}

// whyWithoutDriver returns "" unless a rule with a driver cannot be resolved, or stops applying with no other in its place.
func whyWithoutDriver(before, after *evaluate.Verdict) string {
	stopsApplying := before.Reason == evaluate.Matches && after.Reason != evaluate.Matches && after.Reason != evaluate.Outranked
	if after.Rule.Spec.Driver == nil || after.SkippedBy != "" || (!after.Undecided() && !stopsApplying) {
		return ""
	}
	return after.Message()
}

// checkImagesOf asks about each image once, and keeps the answers in checked. A missing image counts before an unchecked one.
func (f *driverFlags) checkImagesOf(ctx context.Context, rev *revision.Revision, arch string, checked map[imageFor]error) error {
	if !f.checkImages {
		return nil
	}
	var unchecked error
	for _, reference := range rev.DriverImages() {
		image := imageFor{reference, arch}
		if _, known := checked[image]; !known {
			checked[image] = image.check(ctx)
		}
		if err := checked[image]; errors.Is(err, errUnchecked) {
			unchecked = err
		} else if err != nil {
			return err
		}
	}
	return unchecked
}

// bootKernel changes a node as a reboot into another kernel would, with the labels that NFD gives for that.
func bootKernel(node *corev1.Node, release string) {
	node.Status.NodeInfo.KernelVersion = release
	node.Status.NodeInfo.BootID += "+1"
	major, minor, patch := resolve.KernelNumbers(release)
	for part, value := range map[string]string{"full": resolve.KernelAsTag(release), "major": major, "minor": minor, "revision": patch} {
		if key := "feature.node.kubernetes.io/kernel-version." + part; node.Labels[key] != "" {
			node.Labels[key] = value
		}
	}
}

func (r *driverReport) addTo(p *display.Page) {
	var missing, built, unchecked display.NodeTable
	var nodes []string
	for _, driver := range r.Missing {
		missing.Add(driver.Node, driver.Rule, driver.Message)
		nodes = append(nodes, driver.Node)
	}
	for _, driver := range r.Built {
		built.Add(driver.Node, driver.Rule)
	}
	for _, driver := range r.Unchecked {
		unchecked.Add(driver.Node, driver.Rule, driver.Message)
	}
	p.Table("Built on the node, which needs that kernel's headers:", built.Under("NODE", "RULE"))
	p.Table("Not known, because a registry did not say:", unchecked.Under("NODE", "RULE", "WHY"))
	if missing.Empty() && unchecked.Empty() {
		p.Sentence("No node would be left without a driver.")
	}
	p.Table(display.Counted(len(slices.Compact(nodes)), "node")+" would be left without a driver:", missing.Under("NODE", "RULE", "WHY"))
}

// failure fails the command if it was asked to check, and a driver is missing or may be.
func (f *driverFlags) failure(report *driverReport) error {
	switch {
	case !f.checkImages:
	case len(report.Missing) > 0:
		return errors.New("a node would be left without a driver")
	case len(report.Unchecked) > 0:
		return errors.New("an image could not be checked; log in to its registry, or try again later")
	}
	return nil
}
