package protocol

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A NodeReport travels as NFD features that are not labels. Its JSON is cut into parts, and a checksum shows
// when NFD has read some parts of one report and some of the next.

const (
	// NodeReportVersion is the only one that this release writes and reads.
	NodeReportVersion = 1
	// MaxNodeReport bounds a report's JSON. A NodeFeature takes about 100 KiB without it.
	MaxNodeReport = 256 << 10

	checksumFeature = "hwrules-report"
	// partSize lets a part fit a feature file beside the labels.
	partSize = 31 << 10
)

// ErrNoReport means that the features hold none.
var ErrNoReport = errors.New("NFD has published no report of hwrules-source")

func partFeature(i int) string { return fmt.Sprint(checksumFeature, ".", i) }

// JSON has no white space, which NFD would trim from the end of a part.
func (r NodeReport) JSON() []byte {
	data, _ := json.Marshal(r) // Plain data always encodes.
	return []byte(strings.ReplaceAll(string(data), " ", `\u0020`))
}

// Features returns the report as keys and values for a feature file.
func (r NodeReport) Features() map[string]string {
	data := r.JSON()
	features := map[string]string{checksumFeature: Checksum(data)}
	for i, part := range slices.Collect(slices.Chunk(data, partSize)) {
		features[partFeature(i)] = string(part)
	}
	return features
}

// Checksum is short enough for a label's value.
func Checksum(data []byte) string { return fmt.Sprintf("%.8x", sha256.Sum256(data)) }

// ParseNodeReport is the inverse of Features. It passes over other programs' features.
func ParseNodeReport(features map[string]string) (NodeReport, error) {
	if features[checksumFeature] == "" {
		return NodeReport{}, ErrNoReport
	}
	var data []byte
	for i := 0; features[partFeature(i)] != ""; i++ {
		if data = append(data, features[partFeature(i)]...); len(data) > MaxNodeReport {
			return NodeReport{}, fmt.Errorf("the report is larger than %d KiB", MaxNodeReport>>10)
		}
	}
	if Checksum(data) != features[checksumFeature] {
		return NodeReport{}, errors.New("the report is malformed: its parts do not match its checksum")
	}
	var report NodeReport
	// A later format may not fit these types, but its version is still read.
	err := json.Unmarshal(data, &report)
	switch {
	case report.Version > NodeReportVersion:
		return NodeReport{}, fmt.Errorf("the report has version %d, which this release cannot read", report.Version)
	case err != nil:
		return NodeReport{}, fmt.Errorf("the report is malformed: %.200s", err.Error())
	}
	return report, nil
}
