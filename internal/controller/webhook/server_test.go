package webhook

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
)

const emptyReview = `{"request": {"uid": "1", "object": {}}}`

func post(handler http.Handler, body io.Reader) int {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/", body))
	return response.Code
}

// stall starts a request that sends a part of its body, and returns what ends it.
func stall(handler http.Handler, part string) (end func()) {
	rest, sender := io.Pipe()
	go post(handler, io.MultiReader(strings.NewReader(part), rest))
	synctest.Wait()
	return func() {
		sender.Close()
		synctest.Wait()
	}
}

func TestASlowSenderHoldsUpNoOtherReview(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := newHandler("hwrules")
		defer stall(handler, "{")()
		if code := post(handler, strings.NewReader(emptyReview)); code != http.StatusOK {
			t.Errorf("got status %d", code)
		}
	})
}

func TestBodiesTakeBoundedMemoryAndGiveItBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler, largest := newHandler("hwrules"), strings.Repeat("x", maxRequest)
		for range maxBuffered/maxRequest - 1 {
			defer stall(handler, largest)()
		}
		endLast := stall(handler, largest)
		if code := post(handler, strings.NewReader(emptyReview)); code != http.StatusServiceUnavailable {
			t.Errorf("without room, got status %d", code)
		}
		endLast()
		if code := post(handler, strings.NewReader(emptyReview)); code != http.StatusOK {
			t.Errorf("with room again, got status %d", code)
		}
	})
}
