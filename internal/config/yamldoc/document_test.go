package yamldoc_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
)

const conbee = `apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: conbee}
spec:
  match:
    - usb: {vendor: 1e60, product: [0030, 0x30]}
`

func indented(text, by string) string {
	return by + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+by) + "\n"
}

func only(t *testing.T, text string) *yamldoc.Document {
	t.Helper()
	documents, diags := yamldoc.Parse("f", []byte(text))
	if len(diags) > 0 || len(documents) != 1 {
		t.Fatalf("got %d documents and %v, want one document", len(documents), diags)
	}
	return documents[0]
}

func TestEveryWayOfSavingGivesTheSameDocument(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(conbee)
	if err != nil {
		t.Fatal(err)
	}
	configMap := "kind: ConfigMap\ndata:\n  a.yaml: |\n\n" + indented(conbee, "    ")
	for name, tc := range map[string]struct{ text, vendorAt string }{
		"plain":              {conbee, "f:6:21"},
		"BOM":                {"\ufeff" + conbee, "f:6:21"},
		"UTF-16":             {utf16, "f:6:21"},
		"CRLF":               {strings.ReplaceAll(conbee, "\n", "\r\n"), "f:6:21"},
		"empty documents":    {"---\n# nothing\n---\n" + conbee + "---\n...\n", "f:9:21"},
		"List":               {"kind: List\nitems:\n-\n" + indented(conbee, "  "), "f:9:23"},
		"ConfigMap":          {configMap, "f:10:25"},
		"ConfigMap and CRLF": {strings.ReplaceAll(configMap, "\n", "\r\n"), "f:10:25"},
		"listed ConfigMap":   {"kind: List\nitems:\n-\n" + indented(configMap, "  "), "f:13:27"},
		"quoted ConfigMap":   {fmt.Sprintf("kind: ConfigMap\ndata: {a.yaml: %q}", conbee), "f[a.yaml]:6:21"},
		"merge keys":         {strings.Replace(conbee, "vendor: 1e60", "<<: [&a {vendor: 1e60, product: 1}, *a, {vendor: 2}]", 1), "f:6:30"},
	} {
		t.Run(name, func(t *testing.T) {
			document := only(t, tc.text)
			var got device.Device
			if diags := document.Decode(&got); len(diags) > 0 {
				t.Fatal(diags)
			}
			want := []device.Match{{USB: &device.USB{Vendor: device.Values{"1e60"}, Product: device.Values{"0030", "0x30"}}}}
			if diff := cmp.Diff(want, got.Spec.Match); diff != "" {
				t.Error(diff)
			}
			if at := document.At("spec", "match", 0, "usb", "vendor", 0).String(); at != tc.vendorAt {
				t.Errorf("vendor is at %s, want %s", at, tc.vendorAt)
			}
		})
	}
}

func TestFaultsInTheTextHaveAPlaceAndACause(t *testing.T) {
	for text, want := range map[string]string{
		"a: b: c":                             "f:1:5: invalid YAML: mapping values are not allowed",
		"a:\n  b: 1\n  c:\n    d: 1\n   e: 2": "f:5:4: invalid YAML: did not find expected key",
		"a:\n\tb: 1":                          "f:2:1: invalid YAML: found character that cannot start any token; indent with spaces",
		"a: 1\nb: 'open\nc: 2\n":              "f:2:4: invalid YAML: found unexpected end of stream; this quote",
		"a: 1\nb:2\nc: 3":                     "f:2:1: invalid YAML: could not find expected ':'",
		"a: [1,\n  2}":                        "f:2:4: invalid YAML: did not find expected ',' or ']' for the bracket opened on line 1",
		`a: "^6\."`:                           "f:1:7: invalid YAML: found unknown escape character",
		"a: 1\nb: *nope":                      "f:2:4: invalid YAML: unknown anchor 'nope'",
		"a: 1\nb: é\xff":                      "f:2:5: invalid leading UTF-8 octet; expected UTF-8 text",
		"a: 1\nb: \x00":                       "f:2:4: control characters are not allowed",
		"a:\u00a0b\nc: d":                     "f:2:2: invalid YAML: mapping values are not allowed in this context; line 1 has a no-break space",
		"```yaml\na: b":                       "f:1:1: invalid YAML: found character that cannot start any token; remove the Markdown fence",
		"a: &a [*a]":                          "f:1:8: alias *a is inside its own anchor",
		"kind: A\nkind: B":                    `f:2:1: "kind" is already set on line 1`,
		conbee + conbee:                       `f:7:1: "apiVersion" is already set on line 1; put a line of ---`,
		"kind: {{ .Values.kind }}":            "f:1:8: a key is a mapping",
		"<<: 3":                               `f:1:5: << merges "3"`,
		"- kind: A":                           "f:1:1: found a list; expected a document",
		"spec: {}":                            "f:1:1: the document has no kind",
		"kind: List":                          "f:1:1: the List has no list of items",
		"kind: ConfigMap\ndata:\n a:\n  b: c": `f:3:2: "a" holds a mapping`,
		"kind: ConfigMap\ndata:\n a: |\n  b: c: ": "f:4:7: invalid YAML",
	} {
		if _, diags := yamldoc.Parse("f", []byte(text)); len(diags) == 0 || !strings.HasPrefix(diags[0].String(), want) {
			t.Errorf("%q\n got %v\nwant %s", text, diags, want)
		}
	}
}

func TestLimitsRefuseInBoundedMemory(t *testing.T) {
	aliases, merges := "a0: &a0 [x, x]\n", "a0: &a0 {x: y}\n"
	for i := range 60 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		merges += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	keys := ""
	for i := range yamldoc.MaxKeys + 1 {
		keys += fmt.Sprintf("k%d: v\n", i)
	}
	embedded := "kind: ConfigMap\ndata:\n  k: &k '{kind: A, a: [" + strings.Repeat("x,", 9000) + "]}'\n"
	for i := range 100 {
		embedded += fmt.Sprintf("  k%d: *k\n", i)
	}
	for name, tc := range map[string]struct{ text, want string }{
		"size":            {strings.Repeat("#", yamldoc.MaxFileSize+1), "larger than 1 MiB"},
		"documents":       {strings.Repeat("kind: A\n---\n", yamldoc.MaxDocuments+1), "more than 1000 documents"},
		"items":           {"kind: List\nitems:\n" + strings.Repeat("- kind: A\n", yamldoc.MaxDocuments+1), "more than 1000 documents"},
		"values":          {"[" + strings.Repeat("x,", 500_000) + "]", "more than 200000 values"},
		"keys":            {keys, "more than 1000 keys"},
		"aliases":         {aliases, "more than 200000 values"},
		"merges":          {merges, "more than 200000 values"},
		"aliased text":    {"[&a " + strings.Repeat("x", 500_000) + strings.Repeat(", *a", 10) + "]", "MiB of text"},
		"embedded files":  {embedded, "more than 200000 values"},
		"depth":           {strings.Repeat("[", 100) + strings.Repeat("]", 100), "more than 64 levels"},
		"unclosed depth":  {strings.Repeat("[", 500_000), "exceeded max depth"},
		"repeated errors": {strings.Repeat("a: b\n", 50_000), "too many errors"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		documents, diags := yamldoc.Parse("f", []byte(tc.text))
		runtime.ReadMemStats(&after)
		if len(documents) > 0 || len(diags) == 0 || !strings.Contains(diags[len(diags)-1].Message, tc.want) {
			t.Errorf("%s: got %d documents and %v, want %q", name, len(documents), diags, tc.want)
		}
		if mib := (after.TotalAlloc - before.TotalAlloc) >> 20; mib > 200 {
			t.Errorf("%s: allocated %d MiB", name, mib)
		}
	}
}

func TestWithinFindsACharacterInEveryStyleOfScalar(t *testing.T) {
	for scalar, want := range map[string]string{
		`é && X`:                  "f:2:9",
		"a &&\n    X":             "f:3:5",
		`&name !!str a X`:         "f:2:18",
		`'f(''a'') X'`:            "f:2:14",
		`"\"\u00e9\"\n X"`:        "f:2:18",
		"\"a\\\n  X\"":            "f:3:3",
		"| # note\n  a\n\n    X":  "f:5:5",
		">-\r\n  a &&\r\n  b X\n": "f:4:5",
	} {
		document := only(t, "kind: A\nv: "+scalar)
		before, _, _ := strings.Cut(document.Lookup("v").Value, "X")
		if got := document.Within(len([]rune(before)), "v").String(); got != want {
			t.Errorf("%q: X is at %s, want %s", scalar, got, want)
		}
	}
}

func TestConfigMapsBinaryDataIsRead(t *testing.T) {
	// "kind: Pool" in UTF-16, as PowerShell saves it.
	const manifest = "kind: ConfigMap\ndata: {a: 'kind: Rule'}\nbinaryData: {b: //5rAGkAbgBkADoAIABQAG8AbwBsAA==, c: 'kind: Rule'}\n"
	documents, diags := yamldoc.Parse("f", []byte(manifest))
	if len(documents) != 2 || documents[1].Kind != "Pool" || documents[1].Pos.File != "f[b]" {
		t.Errorf("got %v", documents)
	}
	if len(diags) != 1 || !strings.Contains(diags[0].Message, "not base64") {
		t.Errorf("got %v", diags)
	}
}
