package link

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/genkan-ingress/genkan/internal/dataplane"
	"github.com/genkan-ingress/genkan/internal/waf"
)

const (
	firstRedial, longestRedial = 20 * time.Millisecond, 500 * time.Millisecond
	// BeatEvery is how often the watcher's loop should call [Server.Beat].
	BeatEvery = time.Second
	// silentAfter is when a watcher counts as frozen, so that nobody waits for its answers.
	silentAfter = 3 * BeatEvery
)

// Client is the proxy's end. It drives a plane on the watcher's behalf.
type Client struct {
	path    string
	plane   dataplane.Plane
	disk    *waf.Summary
	held    held
	queries chan Query

	connected atomic.Bool
	// seen is when the watcher's loop was last heard, as the time since created.
	created time.Time
	seen    atomic.Int64

	mu        sync.Mutex
	lastQuery uint64
	waiting   map[uint64]chan *answer
}

// NewClient returns a client that connects once it runs.
func NewClient(path string, plane dataplane.Plane, disk *waf.Summary) *Client {
	return &Client{path: path, plane: plane, disk: disk, held: held{}, queries: make(chan Query), created: time.Now(), waiting: map[uint64]chan *answer{}}
}

// Connected reports whether there is a connection to a watcher, which may be frozen.
func (c *Client) Connected() bool { return c.connected.Load() }

// Silence is the time since the watcher's loop was last heard, or else since the start.
func (c *Client) Silence() time.Duration { return time.Since(c.created) - time.Duration(c.seen.Load()) }

func (c *Client) noteSeen() { c.seen.Store(int64(time.Since(c.created))) }

// Run connects again and again, until ctx ends.
func (c *Client) Run(ctx context.Context) {
	var said string
	pause := firstRedial
	for number := uint64(1); ; number++ {
		err := c.connect(ctx, number)
		wasConnected := c.connected.Swap(false)
		switch {
		case ctx.Err() != nil:
			return
		case wasConnected:
			slog.Warn("lost the watcher; NGINX keeps its routes and endpoints until that is back", "err", err)
			pause, said = firstRedial, ""
		case err.Error() != said:
			said = err.Error()
			slog.Warn("cannot connect to the watcher; trying again", "err", err)
		}
		select {
		case <-time.After(pause):
			pause = min(2*pause, longestRedial)
		case <-ctx.Done():
			return
		}
	}
}

// connect returns once the connection has ended. It sets no deadline: a frozen watcher may thaw, and there is no other.
func (c *Client) connect(ctx context.Context, number uint64) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.path)
	if err != nil {
		return err
	}
	var writer sync.WaitGroup
	defer writer.Wait()
	ctx, end := context.WithCancel(ctx)
	defer end()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	in := newDecoder(conn)
	first := c.plane.Report()
	if err := writeLine(conn, hello{Version: Version(), Setup: first.Setup, Disk: c.disk}); err != nil {
		return err
	}
	var reply welcome
	switch _, err := readLine(in.Reader, &reply); {
	case err != nil:
		return err
	case reply.Refusal != "":
		return errors.New("it refuses: " + reply.Refusal)
	case reply.Version != Version():
		return fmt.Errorf("the proxy is version %q and the watcher %q; run the same image in both containers", Version(), reply.Version)
	}
	slog.Info("connected to the watcher")
	c.connected.Store(true)
	writer.Go(func() {
		defer end()
		c.write(ctx, conn, number, first.Events)
	})
	return c.read(in, number)
}

// read passes on whole messages only, so a watcher that dies within one changes nothing.
func (c *Client) read(in *decoder, number uint64) error {
	for {
		message, err := in.read()
		if err != nil {
			return err
		}
		if message.Answer != nil {
			c.deliver(message.Answer)
			continue
		}
		c.noteSeen()
		if update := message.Update; update != nil {
			update.Connection = number
			c.held.follow(update)
			c.plane.Send(update)
		}
	}
}

func (c *Client) write(ctx context.Context, conn net.Conn, number uint64, events []dataplane.Event) {
	pace := rate.NewLimiter(messagesPerSecond, messageBurst)
	for pace.Wait(ctx) == nil {
		var message toWatcher
		select {
		case query := <-c.queries:
			message.Query = &query
		case <-c.plane.Changed():
			report := c.plane.Report()
			events = append(events, report.Events...)
			events = events[max(0, len(events)-eventBurst):]
			if report.Connection != number { // it is about what an earlier watcher sent
				continue
			}
			report.Events, events = events, nil
			message.Report = &report
		case <-ctx.Done():
			return
		}
		if writeLine(conn, message) != nil {
			return
		}
	}
}

// ErrNoWatcher is the error of a query that a watcher which is gone or frozen cannot answer.
var ErrNoWatcher = errors.New("the watcher does not answer")

// Ask returns the watcher's answer to a query. Give ctx a deadline.
func (c *Client) Ask(ctx context.Context, topic Topic, search string) ([]byte, error) {
	return c.query(ctx, Query{Topic: topic, Search: search[:min(len(search), maxSearch)]})
}

// AskCauses is Ask for the topic Causes.
func (c *Client) AskCauses(ctx context.Context, question json.RawMessage) ([]byte, error) {
	if len(question) > maxQuestion {
		return nil, errors.New("the request is too long to ask the watcher about")
	}
	return c.query(ctx, Query{Topic: Causes, Question: question})
}

func (c *Client) query(ctx context.Context, query Query) ([]byte, error) {
	if !c.Connected() || c.Silence() > silentAfter {
		return nil, ErrNoWatcher
	}
	answered := make(chan *answer, 1)
	c.mu.Lock()
	c.lastQuery++
	query.ID = c.lastQuery
	c.waiting[query.ID] = answered
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, query.ID)
	}()
	for queries := c.queries; ; queries = nil {
		select {
		case queries <- query:
		case reply := <-answered:
			if reply.Error != "" {
				return nil, errors.New(reply.Error)
			}
			return reply.Body, nil
		case <-ctx.Done():
			return nil, ErrNoWatcher
		}
	}
}

func (c *Client) deliver(reply *answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case c.waiting[reply.ID] <- reply:
	default: // its asker has given up
	}
}
