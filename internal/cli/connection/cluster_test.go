package connection

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
)

// headersSent lists the nodes of a server of its own, with this user in the kubeconfig.
func headersSent(t *testing.T, user string, args ...string) (http.Header, error) {
	t.Helper()
	headers := make(chan http.Header, 1)
	// A client sends no credentials without TLS.
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		headers <- r.Header
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, `{"apiVersion": "v1", "kind": "NodeList"}`)
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(kubeconfig, fmt.Appendf(nil, `
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: test, user: %s}]`, server.URL, user), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := &cobra.Command{}
	flags := AddFlags(cmd)
	if err := cmd.ParseFlags(append(args, "--kubeconfig", kubeconfig)); err != nil {
		t.Fatal(err)
	}
	c, err := flags.Connect()
	if err == nil {
		_, err = c.Nodes(t.Context())
	}
	if err != nil {
		return nil, err
	}
	return <-headers, nil
}

func TestAnOIDCProvidersTokenIsSent(t *testing.T) {
	token := "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(time.Hour).Unix())) + ".c2ln"
	headers, err := headersSent(t, "{auth-provider: {name: oidc, config: {client-id: test, idp-issuer-url: 'https://127.0.0.1:1', id-token: "+token+"}}}")
	if got := headers.Get("Authorization"); err != nil || got != "Bearer "+token {
		t.Errorf("sent %q: %v", got, err)
	}
}

func TestActingAsAnotherUser(t *testing.T) {
	for args, want := range map[string][]string{
		"":                                       {"usual"},
		"--as ann":                               {"ann"},
		"--as ann --as-group ops --as-group a,b": {"ann", "ops", "a,b"},
	} {
		headers, err := headersSent(t, "{token: secret, as: usual}", strings.Fields(args)...)
		if diff := cmp.Diff(want, append(headers["Impersonate-User"], headers["Impersonate-Group"]...)); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", args, err, diff)
		}
	}
	if _, err := headersSent(t, "{token: secret}", "--as-group", "ops"); err == nil || err.Error() != "--as-group needs --as" {
		t.Errorf("a group alone gave %v", err)
	}
}
