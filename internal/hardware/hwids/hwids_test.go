package hwids

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

func TestNames(t *testing.T) {
	dir := t.TempDir()
	list := "# 1234  comment\n1234  Acme\n#\n\t0001  Widget\n\t\t0002  Subsystem\n\nC 03  Display\n\t0003  Other\n"
	if err := os.WriteFile(filepath.Join(dir, "usb.ids"), []byte(list), 0o644); err != nil {
		t.Fatal(err)
	}
	names := Load([]string{filepath.Join(dir, "absent"), dir})
	for want, d := range map[string]sysfs.Device{
		"Acme Widget": {Bus: sysfs.USB, Vendor: "1234", Product: "0001"},
		"Acme":        {Bus: sysfs.USB, Vendor: "1234", Product: "0002"},
		"Acme Stick":  {Bus: sysfs.USB, Vendor: "1234", Product: "0001", ProductName: "Acme Stick"},
		"Other Own":   {Bus: sysfs.USB, Vendor: "1234", Product: "0003", Manufacturer: "Other", ProductName: "Own"},
		"":            {Bus: sysfs.PCI, Vendor: "1234", Product: "0001"},
		"a,b a,c":     {Bus: sysfs.Platform, Compatible: []string{"a,b", "a,c"}},
	} {
		if got := names.Of(d); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
