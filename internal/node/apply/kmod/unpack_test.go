package kmod

import (
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestAModuleIsUnpackedOnlyUpToALimit(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	packed := encoder.EncodeAll(make([]byte, 2<<20), nil)
	if data, err := decompress(packed, "zstd", 2<<20); len(data) != 2<<20 || err != nil {
		t.Errorf("at the limit: %d bytes, %v", len(data), err)
	}
	if _, err := decompress(packed, "zstd", 1<<20); err == nil || !strings.Contains(err.Error(), "more than 1 MiB") {
		t.Errorf("past it: %v", err)
	}
}
