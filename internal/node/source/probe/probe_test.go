package probe

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

func TestServe(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go Serve(listener, map[string]Check{
		"/good": func() (bool, []string) { return true, nil },
		"/bad":  func() (bool, []string) { return false, []string{"disk full", "bus failed"} },
	})
	// A silent client must not hold up the others.
	silent, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()

	for request, want := range map[string]string{
		"GET /good":         "200 ok\n",
		"GET /good?verbose": "200 ok\n",
		"GET /bad":          "503 failing\ndisk full\nbus failed\n",
		"HEAD /bad":         "503 ",
		"GET /":             "404 not found\n",
		"DELETE /good":      "400 expected GET or HEAD\n",
	} {
		method, path, _ := strings.Cut(request, " ")
		r, err := http.NewRequestWithContext(t.Context(), method, "http://"+listener.Addr().String()+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if got := fmt.Sprintf("%d %s", response.StatusCode, body); err != nil || got != want {
			t.Errorf("%s gave %q, %v; want %q", request, got, err, want)
		}
	}
}

func TestRequestIsBounded(t *testing.T) {
	request := strings.NewReader(strings.Repeat("x", 1<<20))
	if got := respond(request, nil); !strings.HasPrefix(got, "HTTP/1.1 400") || request.Len() < 1<<20-maxRequest {
		t.Errorf("left %d bytes unread, and answered %q", request.Len(), got)
	}
}
