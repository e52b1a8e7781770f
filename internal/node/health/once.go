package health

import (
	"path"
	"time"
)

// CheckOnce is for the command line. A check's for counts as passed, and no counter has risen.
func CheckOnce(subjects []Subject) Findings {
	return judgeOnce(subjects, new(reader).readAll(subjects), false)
}

// CheckMadeUp is CheckOnce for devices that have only these attributes, by their paths. A counter began at 0.
func CheckMadeUp(subjects []Subject, attributes map[Place]map[string]string) Findings {
	readings := make([]reading, len(subjects))
	for i, s := range subjects {
		readings[i].attributes = map[string]files{}
		for _, attribute := range attributesOf(s) {
			readings[i].attributes[attribute] = files{}
			for name, text := range attributes[PlaceOf(s.Device)] {
				if fits, _ := path.Match(attribute, name); fits { // The pattern was checked with the Device.
					readings[i].attributes[attribute][name] = text
				}
			}
		}
	}
	return judgeOnce(subjects, readings, true)
}

func judgeOnce(subjects []Subject, readings []reading, countersFromZero bool) Findings {
	findings := Findings{}
	for i, s := range subjects {
		var h history
		if countersFromZero {
			for _, c := range s.checks {
				h.hasRisen(c.digest, files{c.Attribute: "0"})
			}
		}
		for _, f := range h.failures(s, readings[i]) {
			h.Faults = append(h.Faults, f.Fault)
		}
		if health := h.health(time.Now()); health.IsTroubled() {
			findings[PlaceOf(s.Device)] = health
		}
	}
	return findings
}
