// Package cluster_test runs hwrules' programs against a real control plane and real NFD.
package cluster_test

import (
	"testing"

	"github.com/hwrules/hwrules/test/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
