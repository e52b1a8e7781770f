package ruleset_test

import (
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
)

func poolWith(name, fields string) string { return document("Pool", name, "nodeSelector: {}, "+fields) }

func windowWith(fields string) string { return poolWith("p", "windows: [{"+fields+"}]") }

func TestFaultsOfFleets(t *testing.T) {
	for _, tc := range [][2]string{
		{poolWith("canary", "") + poolWith("p", "after: §canery"), `no Pool is named "canery"; did you mean "canary"?`},
		{poolWith("p", "after: §p"), "pools come after each other in a cycle: p -> p"},
		{poolWith("a", "after: b") + poolWith("b", "after: c") + poolWith("c", "after: [§a]"), "pools come after each other in a cycle: c -> a -> b -> c"},
		{poolWith("p", "soak: §1h"), "soak needs after"},
		{poolWith("a", "") + poolWith("p", "after: a, soak: §-1h"), "soak is -1h0m0s"},
		{poolWith("p", "§windows: []"), "windows is empty"},
		{windowWith("duration: 1h, schedule: §'0 25 * * *'"), `invalid schedule "0 25 * * *"`},
		{windowWith("duration: 1h, schedule: §'0 0 2 * * 6'"), `invalid schedule "0 0 2 * * 6"`},
		{windowWith("duration: 1h, schedule: §'0 2 30 2 *'"), `the schedule "0 2 30 2 *" names a day that never comes`},
		{windowWith("duration: 1h, schedule: §'@every 2h'"), `the schedule "@every 2h" names no time of day`},
		{windowWith("duration: 1h, schedule: §'TZ=UTC 0 2 * * 6'"), "the schedule names a time zone"},
		{windowWith("duration: §0s, schedule: '@daily'"), "a window needs a positive duration"},
		{windowWith("duration: 1h, schedule: '@daily', timeZone: §Europe/Berlim"), `unknown time zone "Europe/Berlim"`},
		{windowWith("duration: 1h, schedule: '@daily', timeZone: §Local"), `unknown time zone "Local"`},
		{ruleWith("a", "rollout: {waitFor: {§matchLabels: }}"), "matchLabels is empty; give it entries, or write waitFor: {} for every pod"},
		{ruleWith("a", "rollout: {waitFor: {}, waitTimeout: §0s}"), "waitTimeout is 0s"},
		{ruleWith("a", "rollout: {waitTimeout: §1h}"), "waitTimeout needs waitFor"},
		{ruleWith("a", "sriov: {device: sriov-nic, numVFs: §0}"), "numVFs is 0"},
		{document("Device", "vf", "match: [{pci: {vendor: 15b3, virtualFunction: true}}]") + ruleWith("a", "sriov: {device: §vf, numVFs: 1}"), `Device "vf" matches only virtual functions`},
		{ruleWith("a", "sriov: {device: §conbee, numVFs: 1}"), `Device "conbee" matches no PCI device`},
		{ruleWith("a", "sriov: {device: sriov-nic, numVFs: 1}, vfio: {device: §sriov-nic}"), `sriov names Device "sriov-nic" too`},
	} {
		reports(t, tc[0], tc[1])
	}
}

func TestWindows(t *testing.T) {
	const sundayInBerlin = `{schedule: "0 2 * * 0", duration: 4h, timeZone: Europe/Berlin}`
	for _, c := range []struct{ name, windows, now, opens, closes string }{
		{"a second before", sundayInBerlin, "2026-01-04 00:59:59", "2026-01-04 01:00:00", "2026-01-04 05:00:00"},
		{"its last second", sundayInBerlin, "2026-01-04 04:59:59", "2026-01-04 01:00:00", "2026-01-04 05:00:00"},
		{"as it closes", sundayInBerlin, "2026-01-04 05:00:00", "2026-01-11 01:00:00", "2026-01-11 05:00:00"},
		{"in summer", sundayInBerlin, "2026-07-01 00:00:00", "2026-07-05 00:00:00", "2026-07-05 04:00:00"},
		{"before the night that has no two o'clock", sundayInBerlin, "2026-03-25 00:00:00", "2026-03-29 01:00:00", "2026-03-29 05:00:00"},
		{"late in that night", sundayInBerlin, "2026-03-29 04:59:00", "2026-03-29 01:00:00", "2026-03-29 05:00:00"},
		{"before the night that has two", sundayInBerlin, "2026-10-21 00:00:00", "2026-10-25 00:00:00", "2026-10-25 04:00:00"},
		{"late in that night", sundayInBerlin, "2026-10-25 04:30:00", "2026-10-25 01:00:00", "2026-10-25 05:00:00"},
		{"the earlier of two, in UTC", sundayInBerlin + `, {schedule: "30 22 * * FRI", duration: 3h}`, "2026-01-03 01:00:00", "2026-01-02 22:30:00", "2026-01-03 01:30:00"},
		{"Sunday as 7", `{schedule: "0 0 * * 1/2,7", duration: 1h}`, "2026-01-03 00:00:00", "2026-01-04 00:00:00", "2026-01-04 01:00:00"},
		{"after a leap year that the zone's table does not reach", sundayInBerlin, "2040-12-31 12:00:00", "2041-01-06 01:00:00", "2041-01-06 05:00:00"},
		{"either day, as in a CronJob", `{schedule: "0 0 20 * 1", duration: 1h}`, "2026-01-01 00:00:00", "2026-01-05 00:00:00", "2026-01-05 01:00:00"},
	} {
		now, err := time.Parse(time.DateTime, c.now)
		if err != nil {
			t.Fatal(err)
		}
		// The zone of the caller's clock must not matter.
		now = now.In(time.FixedZone("", -7*60*60))
		got := rulesettest.Set(t, poolWith("p", "windows: ["+c.windows+"]")).Pool("p").NextOpening(now)
		if opens, closes := got.Opens.UTC().Format(time.DateTime), got.Closes.UTC().Format(time.DateTime); opens != c.opens || closes != c.closes {
			t.Errorf("%s: the window is from %s to %s; want %s to %s", c.name, opens, closes, c.opens, c.closes)
		}
		if closed := c.now < c.opens; got.ClosedAt(now) != closed {
			t.Errorf("%s: closed is %t", c.name, !closed)
		}
	}
}
