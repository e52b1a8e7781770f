// Package regexpsize says how large a regular expression is once compiled, without compiling it.
// Its memory is in proportion to that, and so is the time that it takes for each character of a text.
package regexpsize

import "regexp/syntax"

// Steps is the size of a pattern with its repeats written out: about one for each character that it can match.
func Steps(pattern string) (int, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0, err
	}
	return steps(parsed), nil
}

func steps(re *syntax.Regexp) int {
	n := 1 + len(re.Rune)
	for _, sub := range re.Sub {
		n += steps(sub)
	}
	return n * max(1, re.Min, re.Max)
}
