package lint_test

import (
	"fmt"
	"strings"
	"testing"
)

func pool(name string, expressions ...string) string {
	return document("Pool", name, "nodeSelector: {matchExpressions: ["+strings.Join(expressions, ", ")+"]}")
}

func in(key, values string) string {
	return fmt.Sprintf("{key: %s, operator: In, values: [%s]}", key, values)
}
func notIn(key, values string) string { return strings.Replace(in(key, values), "In", "NotIn", 1) }

func TestAPoolWithNoNodeOfItsOwnIsReported(t *testing.T) {
	for text, want := range map[string]string{
		pool("gpu", in("gpu", "a")) + pool("open", in("window", "open")) + pool("shut", notIn("window", "open")): `"gpu" is also in open or shut,`,
		pool("all") + pool("gpu", in("gpu", "a")):                                          `"gpu" is also in all,`,
		pool("any", "{key: gpu, operator: Exists}") + pool("gpu", in("gpu", "a, b")):       `"gpu" is also in any,`,
		pool("site", in("site", "a, b")) + pool("rack", in("site", "a"), in("rack", "r1")): `"rack" is also in site,`,
	} {
		if got := load(text); !strings.Contains(got, "warning: every node of Pool "+want) || strings.Contains(got, "\n") {
			t.Errorf("%s got %s\nwant %s", text, got, want)
		}
	}
}

func TestPoolsThatOnlyMayOverlapAreQuiet(t *testing.T) {
	quiet(t, pool("open", in("window", "open"))+pool("shut", notIn("window", "open")))
	quiet(t, pool("gpu", in("gpu", "a"))+pool("edge", in("site", "edge")))
	quiet(t, pool("a", in("site", "a, b"))+pool("b", in("site", "b, c")))
	var many string
	for i := range 200 {
		many += pool(fmt.Sprint("p", i), in(fmt.Sprint("row", i), "x"), in(fmt.Sprint("rack", i), "x"))
	}
	quiet(t, many)
}

func TestAnOverlapIsFoundInAChainOfPools(t *testing.T) {
	text := pool("twin", in("env", "prod"), in("stage", "s7"), in("site", "a"))
	for i := range 900 {
		text += pool(fmt.Sprint("p", i), in("env", "prod"), in("stage", fmt.Sprint("s", i)))
	}
	if got := load(text); !strings.Contains(got, `every node of Pool "twin" is also in p7,`) || strings.Contains(got, "\n") {
		t.Errorf("got %.300s", got)
	}
}
