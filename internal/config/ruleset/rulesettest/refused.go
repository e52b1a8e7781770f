package rulesettest

import (
	"fmt"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// RefusedFiles has, for each way in which files conflict, a maker of files of which that many are refused. Each is valid alone.
var RefusedFiles = map[string]func(count int) []yamldoc.File{
	"missing-device": repeat(func(i int) []string {
		return []string{numbered("good", i), numbered("bad", i, "expose: {device: absent}")}
	}),
	"duplicate": repeat(func(i int) []string { return []string{numbered("r", i), numbered("r", i, "imagePullPolicy: Never")} }),
	"cycle": repeat(func(i int) []string {
		return []string{numbered("r", i, fmt.Sprint("requires: r", i^1))}
	}),
	"broken-chain": repeat(func(i int) []string {
		return []string{Document("Pool", fmt.Sprint("p", i+1), "nodeSelector: {}", fmt.Sprint("after: p", i))}
	}),
}

func numbered(prefix string, i int, fields ...string) string {
	return Rule(fmt.Sprint(prefix, i), append(fields, "nodeSelector: {}", Workload)...)
}

func repeat(texts func(i int) []string) func(count int) []yamldoc.File {
	return func(count int) (files []yamldoc.File) {
		for i := range count {
			for j, text := range texts(i) {
				files = append(files, yamldoc.File{Name: fmt.Sprintf("%d-%d.yaml", i, j), Data: []byte(text)})
			}
		}
		return files
	}
}
