// Package inspect asks a running NGINX what it holds, and what it would do with a
// request. Nothing that it returns has a key or a password hash, and nothing that it
// does changes or counts anything.
//
// The exported types are the JSON that the commands print. They hold no type of the
// model, so that the model can change without breaking a user's script.
package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
)

// Inspector answers for one controller, whether that is in this process or far away.
type Inspector interface {
	Explain(context.Context, Request) (*Explanation, error)
	Routes(context.Context) ([]Route, error)
	Backends(context.Context) ([]Backend, error)
	Certificates(context.Context) ([]Certificate, error)
}

// Client is the Inspector that asks NGINX itself. It is safe for concurrent use.
type Client struct {
	control *nginx.Client
	// Compiler may be set before the first use. Without it, explanations lack their causes, and say so.
	Compiler Compiler
}

// New returns a client that speaks over a control socket.
func New(control *nginx.Client) *Client { return &Client{control: control} }

// decode tolerates empty lists that Lua has encoded as {}.
func decode[T any](text []byte, err error) (answer T, _ error) {
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is && mismatch.Value == "object" {
		err = nil
	}
	return answer, err
}

func list[T any](ctx context.Context, c *Client, kind nginx.Kind) ([]T, error) {
	return decode[[]T](c.control.Call(ctx, http.MethodGet, "/configuration/"+string(kind), nil))
}
