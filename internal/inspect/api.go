package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// APIPath is where a controller offers its Inspector over HTTP.
const APIPath = "/api/"

const (
	apiTimeout = time.Minute
	// maxRequest is far more than NGINX takes in a URL and headers.
	maxRequest = 1 << 20
)

// ErrNoAPI says that something answered which has no Inspector, such as an older release.
var ErrNoAPI = errors.New("it runs a release that cannot be asked from outside; use kubectl exec")

// Socket returns the socket of a runtime folder on which the API is served.
func Socket(dir string) string { return filepath.Join(dir, "inspect.sock") }

// Listen opens that socket for this user alone. The caller must hold the folder.
func Listen(ctx context.Context, dir string) (net.Listener, error) {
	_ = os.Remove(Socket(dir)) // a killed controller leaves it behind
	listener, err := (&net.ListenConfig{}).Listen(ctx, "unix", Socket(dir))
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(Socket(dir), 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// Handler serves an Inspector to Remote.
func Handler(inspector Inspector) http.Handler {
	// A listing holds all of the model in memory, so one is made at a time. Explanations need not wait for it.
	listings, explanations := make(chan struct{}, 1), make(chan struct{}, 4)
	mux := http.NewServeMux()
	mux.Handle("GET "+APIPath+"routes", answerWith(listings, func(r *http.Request) ([]Route, error) { return inspector.Routes(r.Context()) }))
	mux.Handle("GET "+APIPath+"backends", answerWith(listings, func(r *http.Request) ([]Backend, error) { return inspector.Backends(r.Context()) }))
	mux.Handle("GET "+APIPath+"certificates", answerWith(listings, func(r *http.Request) ([]Certificate, error) { return inspector.Certificates(r.Context()) }))
	mux.Handle("POST "+APIPath+"explain", answerWith(explanations, func(r *http.Request) (*Explanation, error) {
		var request Request
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields() // a newer command's flag must not be ignored
		if err := decoder.Decode(&request); err != nil {
			return nil, RequestError{err}
		}
		return inspector.Explain(r.Context(), request)
	}))
	return http.MaxBytesHandler(mux, maxRequest)
}

// answerWith runs as many calls at once as slots has room for.
func answerWith[T any](slots chan struct{}, ask func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-r.Context().Done():
			return
		}
		// A client that stalls must give its slot back.
		deadline, connection := time.Now().Add(apiTimeout), http.NewResponseController(w)
		_ = errors.Join(connection.SetReadDeadline(deadline), connection.SetWriteDeadline(deadline)) // net/http's own connections have both
		answer, err := ask(r)
		if _, mistake := errors.AsType[RequestError](err); mistake {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if err != nil {
			http.Error(w, "NGINX does not answer: "+err.Error(), http.StatusServiceUnavailable)
		} else {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer) // the client may have gone
		}
	}
}

// Remote is the Inspector of a controller in another process.
type Remote struct{ http *http.Client }

// NewRemote returns the Inspector that is served at an address, as net.Dial takes it.
func NewRemote(network, address string) *Remote {
	return &Remote{&http.Client{Timeout: apiTimeout, Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, network, address)
		},
	}}}
}

// Explain is Client.Explain.
func (r *Remote) Explain(ctx context.Context, request Request) (*Explanation, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	explanation, err := call[Explanation](ctx, r, http.MethodPost, "explain", body)
	return &explanation, err
}

// Routes is Client.Routes.
func (r *Remote) Routes(ctx context.Context) ([]Route, error) {
	return call[[]Route](ctx, r, http.MethodGet, "routes", nil)
}

// Backends is Client.Backends.
func (r *Remote) Backends(ctx context.Context) ([]Backend, error) {
	return call[[]Backend](ctx, r, http.MethodGet, "backends", nil)
}

// Certificates is Client.Certificates.
func (r *Remote) Certificates(ctx context.Context) ([]Certificate, error) {
	return call[[]Certificate](ctx, r, http.MethodGet, "certificates", nil)
}

func call[T any](ctx context.Context, r *Remote, method, name string, body []byte) (answer T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost"+APIPath+name, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	response, err := r.http.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(response.Body).Decode(&answer)
		return answer, err
	case http.StatusNotFound:
		return answer, ErrNoAPI
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxRequest)) // any part of it helps
	if err = errors.New(strings.TrimSpace(string(text))); response.StatusCode == http.StatusBadRequest {
		err = RequestError{err}
	}
	return answer, err
}
