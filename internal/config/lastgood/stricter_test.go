package lastgood

import (
	"strings"
	"testing"
	"time"

	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
)

// storedByALaxerRelease is what a release without some check would have stored for a file.
func storedByALaxerRelease(file File) []byte {
	return (&State{good: map[string]*version{file.Name: {File: file}}}).Marshal()
}

func TestStoredDocumentsOutlastAStricterCheck(t *testing.T) {
	hugePattern := docs.Document("Device", "huge", `match: [{usb: {productName: '`+strings.Repeat(".{1,999}", 100)+`'}}]`)
	file := File{Name: "a.yaml", Data: []byte(hugePattern +
		docs.Document("Device", "odd", `match: [{usb: {vendor: "1a6e"}, attributes: {count: "1"}}]`) +
		docs.Rule("r", `when: "true"`, `group: "Not A Name"`, docs.Workload))}
	if _, result := Next(nil, []File{file}, time.Now(), 0, nil); len(result.Set.Rules) > 0 {
		t.Fatal("this release accepts the file, so the test shows nothing")
	}

	restored, err := Unmarshal(storedByALaxerRelease(file))
	if err != nil {
		t.Fatal(err)
	}
	other := File{Name: "b.yaml", Data: []byte(docs.Rule("other", `when: "true"`, docs.Workload))}
	_, result := Next(restored, []File{file, other}, time.Now(), 0, nil)
	if len(result.Set.Rules) != 2 || len(result.Set.UserDevices) != 2 || result.Diagnostics.HasErrors() {
		t.Errorf("got %d rules and %d Devices, with %v", len(result.Set.Rules), len(result.Set.UserDevices), result.Diagnostics)
	}
	if len(result.Diagnostics) == 0 || !strings.Contains(result.Diagnostics[0].Message, "stays in force") {
		t.Errorf("the warnings are %v", result.Diagnostics)
	}
}

func TestAStoredRuleWhoseConditionDoesNotCompileIsNotPutInForce(t *testing.T) {
	file := File{Name: "a.yaml", Data: []byte(docs.Rule("r", `when: "noSuchFunction()"`, docs.Workload))}
	if _, err := Unmarshal(storedByALaxerRelease(file)); err == nil {
		t.Error("no error, so the rule would match every node")
	}
}

func TestTheDeviceThatBringsTooLargePatternsIsRefused(t *testing.T) {
	device := func(name string) File {
		return File{Name: name + ".yaml", Data: []byte(docs.Document("Device", name, `match: [{usb: {productName: '`+strings.Repeat(".{1,999}", 15)+`'}}]`))}
	}
	_, result := Next(nil, []File{device("a"), device("b")}, time.Now(), 0, nil)
	if len(result.Set.UserDevices) != 1 || len(result.Diagnostics) != 1 || !strings.Contains(result.Diagnostics[0].String(), "b.yaml:") {
		t.Errorf("got %d Devices, with %v", len(result.Set.UserDevices), result.Diagnostics)
	}
}
