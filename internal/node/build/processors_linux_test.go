package build

import (
	"fmt"
	"runtime"
	"testing"
)

func TestACommandSeesHalfOfTheProcessors(t *testing.T) {
	b := newBuilder(t, tarball(t))
	b.Recipe.Command = []string{"nproc > demo.ko"}
	must(t, b.Compile(t.Context()))
	wantFile(t, b.Output+"/modules/demo.ko", fmt.Sprintln(min((runtime.NumCPU()+1)/2, runtime.GOMAXPROCS(0))))
}
