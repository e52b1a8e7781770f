package gdp

import (
	"testing"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

func TestIDsWarnWhereThePluginReadAnother(t *testing.T) {
	for _, c := range []struct {
		typed     string
		fromFlags bool
		want      string
		warns     bool
	}{
		{`"0403"`, false, "0403", false},
		{`1A86`, false, "1a86", false},
		{`7523`, true, "7523", false},
		{`7523`, false, "7523", true},
		{`0403`, true, "0403", true},
		{`0403`, false, "0403", true},
		{`0x1a86`, false, "1a86", false},
		{`0x1a86`, true, "1a86", true},
		{`60000`, false, "ea60", false},
		{`00403`, false, "0403", true},
		{`60000`, true, "", false},
	} {
		roots, _ := yamldoc.Nodes("", []byte("vendor: "+c.typed))
		converter := &converter{fromFlags: c.fromFlags}
		got, err := converter.usbID(roots[0], "vendor")
		if got != c.want || (err != nil) != (c.want == "") || (len(converter.notes.List) > 0) != c.warns {
			t.Errorf("%+v: got %q, %v, %v", c, got, err, converter.notes)
		}
	}
}
