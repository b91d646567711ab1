package recording

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/http/fcgi"
	"slices"
	"strconv"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const noAnswer = "< no answer"

// send makes a step's requests. The function that it returns describes what has come of them so far.
func (p *player) send(r request) func() []string {
	if r.StatusOf != "" {
		return func() []string { return p.addresses(r.StatusOf) }
	}
	if port, err := strconv.Atoi(strings.TrimPrefix(r.URL, "tcp://:")); err == nil {
		return func() []string { return []string{p.exchangeLine(r, port)} }
	}
	defer p.script(r.Reply)()
	start := time.Now()
	if r.Times > 0 {
		lines := p.tally(r, start)
		return func() []string { return lines }
	}
	response, err := p.exchange(r)
	return func() []string {
		if err != nil {
			return []string{noAnswer}
		}
		hits := p.hitsSince(start)
		if r.Wait > 0 { // a mirror races with the real request
			slices.SortStableFunc(hits, func(a, b harness.Hit) int { return cmp.Compare(a.Service, b.Service) })
		}
		lines := describeResponse(response, r.ShowBody)
		for _, hit := range hits {
			lines = append(lines, describeHit(hit, p.usualHeaders(r))...)
		}
		return p.withoutHTTP3(r, lines)
	}
}

// script sets the backends' replies until the function that it returns is called.
func (p *player) script(replies map[string]reply) func() {
	handle := func(name string, handler http.HandlerFunc) {
		p.tenant.Handle(name, handler)
		p.home.Handle(name, handler)
	}
	for name, answer := range replies {
		answer.Headers = slices.Clone(answer.Headers)
		for i, line := range answer.Headers {
			answer.Headers[i] = p.tenant.Expand(line)
		}
		handle(name, answer.ServeHTTP)
	}
	return func() {
		for name := range replies {
			handle(name, nil)
		}
	}
}

func (answer reply) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case fcgi.ProcessEnv(r) != nil:
		fmt.Fprintf(w, "served by fastcgi %s %s SCRIPT_FILENAME=%s\n", r.Method, r.URL.RequestURI(), fcgi.ProcessEnv(r)["SCRIPT_FILENAME"])
		return
	case r.Header.Get("Upgrade") == "websocket" && strings.EqualFold(r.Header.Get("Connection"), "upgrade"):
		if conn, buffered, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n")
			_, _ = io.Copy(conn, buffered)
		}
		return
	case r.Header.Get("Content-Type") == "application/grpc":
		answer.Headers = slices.Concat(answer.Headers, []string{"Content-Type: application/grpc"})
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	}
	delay := time.Duration(answer.Sleep * float64(time.Second))
	harness.Reply{Status: answer.Status, Headers: answer.Headers, Padding: answer.Size, Delay: delay}.ServeHTTP(w, r)
}

func (p *player) hitsSince(start time.Time) []harness.Hit {
	hits := slices.DeleteFunc(append(p.tenant.Hits(), p.home.Hits()...), func(hit harness.Hit) bool {
		return hit.Time.Before(start) || fcgi.ProcessEnv(hit.Request) != nil // FastCGI shows in the body
	})
	slices.SortStableFunc(hits, func(a, b harness.Hit) int { return a.Time.Compare(b.Time) })
	return hits
}

func (p *player) translate(r request) harness.Request {
	translated := harness.Request{
		URL: r.URL, Method: r.Method, Headers: slices.Clone(r.Headers), Body: make([]byte, r.Body),
		From: r.From, ProxyFor: cmp.Or(r.ProxyFor, harness.None), SNI: optional(r.SNI), H2: r.H2, H3: p.overHTTP3(r),
	}
	if r.Chunked {
		translated.Stream = bytes.NewReader(translated.Body)
	}
	if r.TLS12 {
		translated.TLS = func(config *tls.Config) { config.MaxVersion = tls.VersionTLS12 }
	}
	if authority, name, ok := strings.Cut(r.Cert, "/"); ok {
		translated.Cert = authorities[authority].Issue(name)
	}
	if r.Cookies {
		translated.Headers = append(translated.Headers, "Cookie: "+strings.Join(slices.Collect(maps.Values(p.cookies)), "; "))
	}
	return translated
}

func (p *player) exchange(r request) (*harness.Response, error) {
	if slices.Contains(r.Headers, "Upgrade: websocket") {
		return p.tunnel(p.translate(r))
	}
	response, err := p.tenant.Send(p.translate(r))
	if err == nil {
		for _, cookie := range response.Cookies() {
			p.cookies[cookie.Name] = cookie.Name + "=" + cookie.Value
		}
	}
	return response, err
}

// tunnel upgrades a connection, and gives the line that comes back through it as the body.
func (p *player) tunnel(r harness.Request) (*harness.Response, error) {
	response, err := p.tenant.Connect(r).Open(p.t.Context(), r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	defer time.AfterFunc(harness.Patience, func() { response.Body.Close() }).Stop()
	if upgraded, ok := response.Body.(io.Writer); ok {
		fmt.Fprintln(upgraded, "echoed through the tunnel")
	}
	line, err := bufio.NewReader(response.Body).ReadString('\n')
	return &harness.Response{Response: response, Text: line}, err
}

// tally counts statuses exactly, and each Service's share to the nearest quarter.
func (p *player) tally(r request, start time.Time) (lines []string) {
	statuses := map[string]int{}
	for range r.Times {
		if response, err := p.exchange(r); err != nil {
			statuses[noAnswer]++
		} else {
			statuses[fmt.Sprint("< ", response.StatusCode)]++
		}
	}
	for _, status := range slices.Sorted(maps.Keys(statuses)) {
		lines = append(lines, fmt.Sprintf("%s x%d", status, statuses[status]))
	}
	pods := map[string][]string{}
	for _, hit := range p.hitsSince(start) {
		pods[hit.Service] = append(pods[hit.Service], hit.Pod)
	}
	for _, name := range slices.Sorted(maps.Keys(pods)) {
		share := 25 * math.Round(4*float64(len(pods[name]))/float64(r.Times))
		slices.Sort(pods[name])
		lines = append(lines, fmt.Sprintf("%s: about %.0f%% on %d pods", name, share, len(slices.Compact(pods[name]))))
	}
	return lines
}

func (p *player) addresses(name string) []string {
	var in networkingv1.Ingress
	harness.Check(p.t, p.genkan.Server().Get(p.t.Context(), client.ObjectKey{Namespace: p.tenant.Namespace, Name: name}, &in))
	var addresses []harness.Map
	for _, address := range in.Status.LoadBalancer.Ingress {
		if address.IP != "" {
			addresses = append(addresses, harness.Map{"ip": address.IP})
		} else {
			addresses = append(addresses, harness.Map{"hostname": address.Hostname})
		}
	}
	return []string{fmt.Sprint("< addresses ", addresses)}
}

// exchangeLine keeps the Service's name and the first three words that it read; ports follow those.
func (p *player) exchangeLine(r request, port int) string {
	conn, err := p.tenant.Dial(p.translate(r), port)
	if err != nil {
		return noAnswer
	}
	defer conn.Close()
	fmt.Fprintln(conn, "hello")
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		return noAnswer
	}
	words := strings.Fields(line)
	words[0] = podNumber.ReplaceAllString(words[0], "")
	return "< " + strings.Join(words[:min(5, len(words))], " ")
}
