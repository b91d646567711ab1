package harness

import (
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

const dnsAddress = "127.0.0.53"

// DNS is the only name server of the run. It knows every Service, and answers with a TTL of one
// second. All tests share it, so put the tenant's namespace into the names that you add.
var DNS = &NameServer{records: map[string]record{}, queries: map[string]int{}}

// NameServer is a DNS server whose answers a test controls.
type NameServer struct {
	mu      sync.Mutex
	records map[string]record
	queries map[string]int
}

type record struct {
	addresses       []netip.Addr
	failing, silent bool
}

// Set makes name resolve to the addresses; with none, the name does not exist.
func (s *NameServer) Set(name string, addresses ...netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[name] = record{addresses: addresses}
}

// Fail answers SERVFAIL for name until the next Set.
func (s *NameServer) Fail(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[name] = record{failing: true}
}

// Ignore gives no answer for name until the next Set.
func (s *NameServer) Ignore(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[name] = record{silent: true}
}

// Queries counts the questions so far about name, bare or with a search domain.
func (s *NameServer) Queries(name string) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, domain := range []string{"", ".svc.cluster.local", ".cluster.local"} {
		count += s.queries[name+domain]
	}
	return count
}

func (s *NameServer) start() error {
	conn, err := net.ListenPacket("udp4", dnsAddress+":53")
	if err != nil {
		return err
	}
	go func() {
		for buffer := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(buffer)
			var message dnsmessage.Message
			if err == nil && message.Unpack(buffer[:n]) == nil && len(message.Questions) == 1 && s.answer(&message) {
				_, _ = conn.WriteTo(must(message.Pack()), from)
			}
		}
	}()
	return nil
}

func (s *NameServer) answer(message *dnsmessage.Message) (send bool) {
	question := message.Questions[0]
	name := strings.TrimSuffix(strings.ToLower(question.Name.String()), ".")
	s.mu.Lock()
	s.queries[name]++
	found := s.records[name]
	s.mu.Unlock()

	message.Response, message.RecursionAvailable, message.Additionals = true, true, nil
	if found.failing {
		message.RCode = dnsmessage.RCodeServerFailure
	} else if len(found.addresses) == 0 {
		message.RCode = dnsmessage.RCodeNameError
	}
	header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: 1}
	for _, address := range found.addresses {
		switch {
		case question.Type == dnsmessage.TypeA && address.Is4():
			message.Answers = append(message.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: address.As4()}})
		case question.Type == dnsmessage.TypeAAAA && address.Is6():
			message.Answers = append(message.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AAAAResource{AAAA: address.As16()}})
		}
	}
	return !found.silent
}
