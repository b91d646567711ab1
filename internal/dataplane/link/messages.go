// Package link carries a data plane's updates and reports between two processes, over a Unix
// socket. The watcher has the [Server], and the proxy the [Client].
//
// The proxy trusts the watcher, and the watcher trusts nothing: code in an NGINX worker may have
// taken the proxy's place. So the two directions differ. The watcher sends the model, in MessagePack.
// The proxy sends short lines of JSON, of two fixed types, and guard.go checks each field.
package link

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync"

	"github.com/genkan-ingress/genkan/internal/dataplane"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/version"
	"github.com/genkan-ingress/genkan/internal/waf"
)

// Version is what both sides must have. Builds from source may share a version number, so it also names the messages' types.
var Version = sync.OnceValue(func() string {
	var shapes []string
	for _, message := range []reflect.Type{reflect.TypeFor[frame](), reflect.TypeFor[toWatcher]()} {
		eachStruct(message, map[reflect.Type]bool{}, func(t reflect.Type) {
			for field := range t.Fields() {
				shapes = append(shapes, t.Name(), field.Name, field.Type.String())
			}
		})
	}
	return version.String() + " (protocol " + model.Digest(shapes...)[:8] + ")"
})

// hello is the proxy's first line, and welcome the watcher's. Their Version and Refusal never
// change, so that any two releases can tell each other why they do not go on.
type hello struct {
	Version string
	Setup   string
	Disk    *waf.Summary
}

type welcome struct {
	Version string
	Refusal string
}

// toProxy is a message from the watcher. With no field set, it is a heartbeat.
type toProxy struct {
	Update *dataplane.Update
	Answer *answer
}

// toWatcher is a message from the proxy.
type toWatcher struct {
	Report *dataplane.Report `json:",omitempty"`
	Query  *Query            `json:",omitempty"`
}

// Query asks for something that the watcher has in memory.
type Query struct {
	ID    uint64
	Topic Topic
	// Search is what the status page asks of an Overview.
	Search string
	// Question is the JSON that the topic Causes asks about.
	Question json.RawMessage `json:",omitempty"`
}

// Topic is what a query asks for.
type Topic string

// The topics.
const (
	Metrics  Topic = "metrics"
	Overview Topic = "overview" // what the status page shows
	Causes   Topic = "causes"   // what only the compiler knows of one request
)

type answer struct {
	ID    uint64
	Body  []byte
	Error string
}

const (
	// maxLine bounds a message from the proxy. The longest honest one names 5,000 hosts.
	maxLine = 2 << 20
	// maxSearch holds what the status page asks: a search, and the hosts that the router has found for it.
	maxSearch = 16 << 10
	// maxQuestion holds a path as long as a request line.
	maxQuestion = 64 << 10
	// messagesPerSecond bounds the proxy's messages. Reports replace each other, so none is lost by waiting.
	messagesPerSecond, messageBurst = 200, 50
)

var errTooLong = fmt.Errorf("a message is longer than %d MiB", maxLine>>20)

// readLine decodes one line of JSON, and returns its length.
func readLine[T hello | welcome | toWatcher](from *bufio.Reader, into *T) (length int, err error) {
	var line []byte
	for {
		part, err := from.ReadSlice('\n')
		line = append(line, part...)
		switch {
		case len(line) > maxLine:
			return 0, errTooLong
		case err == nil:
			return len(line), json.Unmarshal(line, into)
		case !errors.Is(err, bufio.ErrBufferFull):
			return 0, err
		}
	}
}

func writeLine[T hello | welcome | toWatcher](to io.Writer, message T) error {
	return json.NewEncoder(to).Encode(message)
}
