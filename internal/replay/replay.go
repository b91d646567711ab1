// Package replay takes the requests of an access log through the router and the filters, and says which would end otherwise.
//
// The real Lua routes them, in an NGINX that listens on no port. This package reads the log, chooses the hosts that
// a request may have been for, and compares. It keeps only counts and a few examples, so a log may have any length.
package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/accesslog"
	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/internal/model"
)

// Options is how to replay.
type Options struct {
	// NGINX is the binary, or empty for the installed one.
	NGINX string
	// Format replaces the ConfigMap's log-format-upstream, unless it is empty.
	Format string
	// Scheme is that of the requests whose lines have none, if it is known.
	Scheme string
	// Progress is told the report so far, often.
	Progress func(*Report)
}

// Log is a file or a pipe, which is opened when its turn comes.
type Log struct {
	Name string
	Open func() (io.ReadCloser, error)
}

// A batch ends at whichever of these comes first. Larger ones would be no faster.
const (
	batchLines = 1000
	batchBytes = 1 << 20
)

// batch is some lines of one log.
type batch struct {
	log      string
	requests []request
	// other counts the lines that are no requests, and bad those that cannot be read, of which examples has the first.
	other, bad int
	examples   []Example
	// fault is what ended the log early.
	fault error

	question
	// answer has a line for each request that was asked about, and outcomes the numbers that are new in it.
	answer   string
	outcomes []*outcome
	failure  error
}

// question is what NGINX is asked, as the members of two JSON lists. The last item of a request counts into the places.
type question struct {
	encodedRequests, encodedPlaces []byte
	numbers                        map[*places]int
}

// replayer reads, asks and judges at once, each on another batch.
type replayer struct {
	*judge
	format, stream *accesslog.Format
}

// Run replays the logs in order. If the context ends, the report has what was done until then, and a fault.
func Run(ctx context.Context, serving *check.Serving, logs []Log, options Options) (*Report, error) {
	r, err := newReplayer(serving, options)
	if err != nil {
		return nil, err
	}
	t := newTally(r.judge)
	err = inspect.WithReplayer(ctx, options.NGINX, serving.Model, func(control *nginx.Client) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		read, answered := make(chan *batch, 1), make(chan *batch, 1)
		go r.read(ctx, logs, read)
		go r.ask(ctx, control, read, answered)
		for b := range answered {
			if b.failure != nil && ctx.Err() == nil {
				return fmt.Errorf("NGINX could not route the requests of %s from line %d on: %w", b.log, b.requests[0].line, b.failure)
			} else if b.failure == nil {
				t.add(b)
				options.Progress(&t.Report)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	} else if ctx.Err() != nil {
		t.Faults = append(t.Faults, "The replay was interrupted, so the rest of the log was not read.")
	}
	return t.finish(), nil
}

func newReplayer(serving *check.Serving, options Options) (r *replayer, err error) {
	config := serving.Model.Config
	r = &replayer{judge: &judge{
		Serving: serving, atlas: newAtlas(serving), idle: map[string]bool{},
		snippetsDecide: deciding.MatchString(config.ServerSnippet + "\n" + config.LocationSnippet),
	}}
	for _, host := range hostsIn(serving.Model) {
		for _, profile := range host.Profiles {
			r.snippetsNameUpstreams = r.snippetsNameUpstreams || strings.Contains(profile.Snippet, "proxy_upstream_name")
		}
	}
	field, text := "--log-format", options.Format
	if text == "" {
		field, text = "log-format-upstream", config.LogFormatUpstream
	}
	if r.format, err = accesslog.ParseFormat(text, !config.LogFormatEscapeNone); err == nil {
		r.reading, err = newReading(r.format, config, options.Scheme)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w", field, err)
	}
	if r.stream, err = accesslog.ParseFormat(config.LogFormatStream, !config.LogFormatEscapeNone); err != nil {
		r.stream = &accesslog.Format{} // its lines count as bad
	}
	r.standInForPods()
	serving.Model.Global.Settings.Forwarded = nil // the log has the client that NGINX found
	return r, nil
}

// standInForPods gives a pod to every backend that can have one, as pods that come and go are no change. No name is then looked up.
func (r *replayer) standInForPods() {
	for name, b := range r.Model.Backends {
		if b == nil {
			continue
		}
		ref := refOf(name)
		exists := !r.Whole || len(r.Services) == 0
		if service := r.service(ref); service != nil {
			_, exists = ref.FindPort(service)
			exists = exists && (service.ExternalName == "" || b.External != nil || len(b.Endpoints) > 0)
		}
		if exists {
			r.idle[name] = r.ListsPods && len(b.Endpoints) == 0 && b.External == nil
			b.Endpoints, b.External = []model.Endpoint{inspect.Unlisted}, nil
		}
	}
}

func send(ctx context.Context, out chan<- *batch, b *batch) bool {
	select {
	case out <- b:
		return true
	case <-ctx.Done():
		return false
	}
}

func (r *replayer) read(ctx context.Context, logs []Log, out chan<- *batch) {
	defer close(out)
	for _, log := range logs {
		b := newBatch(log.Name)
		content, err := log.Open()
		if b.fault = err; err == nil {
			b = r.scan(ctx, b, accesslog.NewScanner(content, r.format, r.stream), out)
			_ = content.Close() // it was only read
		}
		if !send(ctx, out, b) {
			return
		}
	}
}

func newBatch(log string) *batch {
	return &batch{log: log, requests: make([]request, 0, batchLines), question: question{numbers: map[*places]int{}}}
}

// scan sends the full batches, and returns the last one.
func (r *replayer) scan(ctx context.Context, b *batch, lines *accesslog.Scanner, out chan<- *batch) *batch {
	for size := 0; lines.Scan(); {
		switch lines.Kind {
		case accesslog.Request:
			r.addRequest(b, lines.Number, lines.Values)
		case accesslog.Other:
			b.other++
		case accesslog.Bad:
			if b.bad++; b.bad <= maxExamples {
				b.examples = append(b.examples, Example{Log: b.log, Line: lines.Number, Text: excerpt(lines.Text)})
			}
		}
		if size += len(lines.Text); size >= batchBytes || len(b.requests)+b.other+b.bad >= batchLines {
			next := newBatch(b.log)
			next.encodedRequests = make([]byte, 0, len(b.encodedRequests)*9/8)
			if !send(ctx, out, b) {
				return next
			}
			b, size = next, 0
		}
	}
	if b.fault = lines.Err(); errors.Is(b.fault, io.ErrUnexpectedEOF) {
		b.fault = fmt.Errorf("it is cut off after line %d, and the rest is lost", lines.Number)
	}
	return b
}

func (r *replayer) addRequest(b *batch, line int, values []string) {
	q, uri, routed := r.reading.read(values)
	if q.line = line; routed {
		q.places = r.placesOf(&q)
	}
	b.requests = append(b.requests, q)
	if !q.isAsked() {
		return
	}
	if b.numbers[q.places] == 0 {
		b.numbers[q.places] = len(b.numbers) + 1
		b.encodedPlaces = append(append(b.encodedPlaces, ','), q.places.encoded...)
	}
	out := r.reading.appendTo(append(b.encodedRequests, ',', '['), &q, uri, values)
	b.encodedRequests = append(strconv.AppendInt(out, int64(b.numbers[q.places]), 10), ']')
}

func (q *request) isAsked() bool { return q.places != nil && q.places.ways != "" }

func (r *replayer) ask(ctx context.Context, control *nginx.Client, in <-chan *batch, out chan<- *batch) {
	defer close(out)
	names, _ := json.Marshal(r.reading.names) // strings cannot fail
	var body []byte
	for {
		var b *batch
		select {
		case b = <-in:
		case <-ctx.Done(): // a pipe may keep the reader waiting for ever
		}
		if b == nil {
			return
		}
		if len(b.numbers) > 0 {
			body = fmt.Appendf(body[:0], `{"names":%s,"places":[%s],"requests":[`, names, b.encodedPlaces[1:])
			body = append(append(body, b.encodedRequests[1:]...), "]}"...)
			b.failure = b.receive(control.Call(ctx, http.MethodPost, "/replay", body))
		}
		if !send(ctx, out, b) {
			return
		}
	}
}

func (b *batch) receive(answer []byte, err error) error {
	if err != nil {
		return err
	}
	head, lines, _ := bytes.Cut(answer, []byte("\n"))
	var news struct{ Outcomes []*outcome }
	err = json.Unmarshal(head, &news)
	b.answer, b.outcomes = string(lines), news.Outcomes
	return err
}

// nextAnswer returns NGINX's line about the next request that it was asked about.
func (b *batch) nextAnswer() (line string) {
	line, b.answer, _ = strings.Cut(b.answer, "\n")
	return line
}
