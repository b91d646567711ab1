package nginx

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// Kind is a kind of entry in NGINX's shared memory, and its endpoint under /configuration/.
type Kind string

// The kinds.
const (
	Backends     Kind = "backends"
	Certificates Kind = "certificates"
	Hosts        Kind = "hosts"
	Parts        Kind = "parts"
	Settings     Kind = "settings"
	Values       Kind = "values"
)

// ErrFull says that the shared dict has no room for a change.
var ErrFull = errors.New("the shared dict is full")

// StatusError is any other answer that is no success.
type StatusError struct {
	Code int
	text string
}

func (e *StatusError) Error() string { return e.text }

// Client talks to the control socket.
type Client struct {
	http    *http.Client
	patches atomic.Int64
}

// NewClient returns a client of the socket at this path.
func NewClient(socket string) *Client {
	return &Client{http: &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{
		DisableCompression: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, "unix", socket)
		},
	}}}
}

// disconnect makes the next call reach a worker that still accepts.
func (c *Client) disconnect() { c.http.CloseIdleConnections() }

// Do sends a request, and returns the body of a successful answer.
func (c *Client) Do(request *http.Request) ([]byte, error) {
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode == http.StatusInsufficientStorage:
		return nil, ErrFull
	case response.StatusCode >= http.StatusMultipleChoices:
		text := fmt.Sprintf("%s %s: %s: %s", request.Method, request.URL.Path, response.Status, strings.TrimSpace(string(body)))
		return nil, &StatusError{response.StatusCode, text}
	}
	return body, err
}

// Call sends a request to a path of the control socket.
func (c *Client) Call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://genkan"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header["Idempotency-Key"] = nil // lets net/http send it again if its worker has just ended
	return c.Do(request)
}

// CallFor is Call with an answer in JSON.
func CallFor[T any](ctx context.Context, c *Client, method, path string, body []byte) (answer T, err error) {
	text, err := c.Call(ctx, method, path, body)
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	return answer, err
}

// Status is what a worker says of itself and of the shared dict, in bytes.
type Status struct {
	Generation     int
	Capacity, Free int64
}

// Status asks any one worker.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return CallFor[Status](ctx, c, http.MethodGet, "/status", nil)
}

// Patch writes entries, one on each line. Either all lines are read or none.
// Its number lets NGINX refuse it, should a stalled worker come to it after a later one.
func (c *Client) Patch(ctx context.Context, kind Kind, lines []byte) error {
	_, err := c.Call(ctx, http.MethodPatch, fmt.Sprintf("/configuration/%s?sequence=%d", kind, c.patches.Add(1)), lines)
	return err
}

// Question is a regex or a cipher list for NGINX's own libraries to check.
type Question struct{ Kind, Text string }

// Validate returns what is wrong with each, or "".
func (c *Client) Validate(ctx context.Context, questions []Question) ([]string, error) {
	body, err := json.Marshal(questions)
	if err != nil {
		return nil, err
	}
	return CallFor[[]string](ctx, c, http.MethodPost, "/judge", body)
}
