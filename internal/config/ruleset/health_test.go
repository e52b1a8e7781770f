package ruleset_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
)

func TestMistakesAboutHealth(t *testing.T) {
	check := func(fields string) string {
		return rulesettest.Document("Device", "d", "match: [{pci: {vendor: 1ac1}}],\n health: [{name: c,\n "+fields+"}]")
	}
	rule := func(fields string) string { return rulesettest.Rule("r", "expose: {device: conbee},\n "+fields) }
	const container = "containers: [{name: main, image: test}]"
	for document, want := range map[string]string{
		check("attribute: ../other/temp, below: 1"):                                    `7:13: attribute "../other/temp" is outside the device`,
		check("attribute: /sys/kernel/x, below: 1"):                                    "7:13: attribute \"/sys/kernel/x\" is outside",
		check("attribute: driver/module/refcnt, below: 1"):                             "is outside the device",
		check(`attribute: "a[", below: 1`):                                             "invalid attribute",
		check("below: 1"):                                                              "attribute is missing",
		check("attribute: a"):                                                          "exactly one of below",
		check("attribute: a, below: 1, above: 2"):                                      "this one has 2",
		check("attribute: a, below: 1.5"):                                              "a whole number",
		check("attribute: a, below: 1, for: 10"):                                       "a duration with a unit",
		check("attribute: a, rises: true, for: 10s"):                                   "for has no meaning",
		check("drops: 1"):                                                              "one replug is no fault",
		check("drops: 3}, {name: c, drops: 4"):                                         "another check is named",
		rule(`when: "!condition('GpuXid')"`):                                           "6:20: condition() works only in a Rule's healthy",
		rule(`healthy: "label('a')"`):                                                  "expected bool",
		rule("test: {spec: {}}"):                                                       "the pod has no containers",
		rule("test: {spec: {nodeName: a, " + container + "}}"):                         "cannot have nodeName",
		rule("test: {spec: {restartPolicy: OnFailure, " + container + "}}"):            "a test runs once",
		rule("test: {spec: {containers: [{name: a, image: a}, {name: b, image: b}]}}"): "a test has one container",
		rulesettest.Rule("r", "expose: {device: conbee, via: DRA}", "test: {spec: {"+container+"}}"): "a test needs resourceClaims",
	} {
		if _, diags := ruleset.Parse("f.yaml", []byte(document)); !diags.HasErrors() || !strings.Contains(fmt.Sprint(diags), want) {
			t.Errorf("%s\ngives %v, want %q", document, diags, want)
		}
	}
}
