package lab

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// Snippet returns the first block of YAML, on a page of the manual, that has this text.
func Snippet(page, having string) (string, error) {
	text, err := os.ReadFile(Root("docs", page))
	if err != nil {
		return "", err
	}
	for _, block := range yamlBlock.FindAllStringSubmatch(string(text), -1) {
		if strings.Contains(block[1], having) {
			return block[1], nil
		}
	}
	return "", fmt.Errorf("%s has no snippet with %s", page, having)
}
