package reportdir_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/node/reportdir"
)

func TestStoredFaultsOpenWhole(t *testing.T) {
	const name = "_source.health"
	dir := t.TempDir()
	writer := reportdir.NewSourceWriter(dir)
	putErr := writer.PutHealth("boot", reportdir.Health("testdata", "boot"))
	want, wantErr := os.ReadFile(filepath.Join("testdata", name))
	got, gotErr := os.ReadFile(filepath.Join(dir, name))
	if err := errors.Join(putErr, wantErr, gotErr, writer.Close()); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Error(diff)
	}
}
