package expr

import (
	"regexp"
	"strings"
	"testing"
)

func TestOneCallCannotTakeUnboundedWork(t *testing.T) {
	node := &Node{Annotations: map[string]string{"x": strings.Repeat("a", 200_000), "y": strings.Repeat("a,", 10_000), "re": strings.Repeat(".{1,999}", 100)}}
	doubled := func(step string) string { return "[[1]]" + strings.Repeat(".map(a, "+step+")", 28) }
	for _, source := range []string{
		`[annotation('x')].join().replace('', [annotation('x')].join()) == ''`,
		`annotation('x').replace('', annotation('x')).size() > 0`,
		`[annotation('x').substring(0, 9000)].join().replace('', [annotation('x').substring(0, 9000)].join()) == ''`,
		`annotation('y').split(',').join(annotation('x')).size() > 0`,
		`lists.range(2000).map(i, annotation('x')).join().size() > 0`,
		`'%s'.format([lists.range(2000).map(i, annotation('x'))]).size() > 0`,
		`annotation('x').indexOf(annotation('x').substring(190000) + 'b') > 0`,
		`annotation('x').matches(annotation('re') + 'b')`,
		`annotation('x').matches('.{1,999}.{1,999}b')`,
		`annotation('y').split(',').distinct().size() > 0`,
		`sets.contains(annotation('y').split(','), annotation('y').split(','))`,
		`annotation('x') != '' && ` + doubled("a + a") + `.flatten().size() > 0`,
	} {
		if _, err := condition(t, source).Eval(node); err == nil || !regexp.MustCompile("characters of work|cost limit").MatchString(err.Error()) {
			t.Errorf("%.80s: got %v", source, err)
		}
	}
}

// Each of these loops, so its calls are weighed.
func TestWeighedCallsGiveCELsAnswers(t *testing.T) {
	node := &Node{Labels: map[string]string{"a": "x,y"}}
	for _, test := range []string{
		`v.replace(',', '-') == 'x-y'`, `v.replace(',', '-', 0) == v`, `v.split(',').join() != v`, `v.split(',').join(',') == v`,
		`v.matches('^x')`, `!v.matches(v + v)`, `matches(v, 'y$')`, `v.indexOf('y') == 2`, `v.lastIndexOf('x', 1) == 0`,
		`'y' in v.split(',')`, `'a' in node.labels`, `!(v in ['p', 'q'])`, `'%s!'.format([v]) == 'x,y!'`, `v.reverse() == 'y,x'`,
		`[v, v].distinct() == [v]`, `[[v]].flatten() == [v]`, `[2, 1].reverse().sort().slice(0, 1) == [1]`, `dyn([v, 'a']).sort()[0] == 'a'`,
		`[v, 'a'].sortBy(s, size(s))[0] == 'a'`, `sets.intersects([v], [v]) && sets.equivalent([v], [v])`, `{'k': v} == {'k': v}`, `1 == dyn(1.0)`,
	} {
		source := `[label('a')].all(v, ` + test + `)`
		if got, err := condition(t, source).Eval(node); !got || err != nil {
			t.Errorf("%s: got %t, %v", test, got, err)
		}
	}
}
