// Package cluster_test runs hwrules' programs against a real control plane and real NFD.
package cluster_test

import (
	"flag"
	"testing"

	"github.com/hwrules/hwrules/test/internal/lab"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so it is the number of control planes that limits them, and not that of processors.
	if err := flag.Set("test.parallel", "64"); err != nil {
		panic(err)
	}
	lab.Main(m)
}
