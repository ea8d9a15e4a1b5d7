package testserver_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"healthctl/internal/testserver"
)

func TestAProxyCanBeBrokenAndMended(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	proxy := testserver.NewProxy(t, server.Listener.Addr().String())
	for _, link := range []testserver.Link{testserver.FastLink, testserver.BrokenLink, testserver.FastLink} {
		proxy.Set(link)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+proxy.Address, nil)
		if err != nil {
			t.Fatal(err)
		}
		response, err := server.Client().Do(request)
		if err == nil {
			_ = response.Body.Close()
		}
		if (err != nil) != (link == testserver.BrokenLink) {
			t.Errorf("link %d gave %v", link, err)
		}
	}
}
