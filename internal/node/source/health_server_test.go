package source

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
)

// serveHealth returns the address of a server that runs until the test ends.
func serveHealth(t *testing.T, checks healthChecks) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := newHealthServer(checks, slog.New(slog.DiscardHandler))
	t.Cleanup(func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String()
}

func TestHealthServer(t *testing.T) {
	address := serveHealth(t, healthChecks{
		"/good": func() (bool, []string) { return true, nil },
		"/bad":  func() (bool, []string) { return false, []string{"disk full", "bus failed"} },
	})
	// A silent client must not hold up the others.
	silent, err := net.Dial("tcp", address)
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
		r, err := http.NewRequestWithContext(t.Context(), method, "http://"+address+path, nil)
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

func TestHealthRequestIsBounded(t *testing.T) {
	conn, err := net.Dial("tcp", serveHealth(t, nil))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	// The line never ends, so only a server that stops reading at its limit answers this way.
	if _, err := io.WriteString(conn, strings.Repeat("x", 2*maxHealthHeaderBytes)); err != nil {
		t.Fatal(err)
	}
	if got, err := bufio.NewReader(conn).ReadString('\n'); !strings.HasPrefix(got, "HTTP/1.1 431") {
		t.Errorf("answered %q, %v", got, err)
	}
}
