package link

import (
	"fmt"
	"maps"
	"slices"

	"github.com/genkan-ingress/genkan/internal/model"
)

// leastKept is how many policies a host must have for both ends to keep them.
const leastKept = 128

// frame is a message on the wire.
type frame struct {
	Message *toProxy
	// Kept holds, for each policy of some hosts, its number in the last version of that host, or 0 if the message has it.
	Kept map[string][]int
}

// lastPolicies holds those of the large hosts, as a connection last carried them. The compiler keeps most from one
// version of such a host to the next, and these need be neither sent again nor encoded for NGINX again.
type lastPolicies map[string][]*model.Policy

func (last lastPolicies) note(hosts map[string]*model.Host) {
	for name, host := range hosts {
		delete(last, name)
		if host != nil && len(host.Policies) >= leastKept {
			last[name] = host.Policies
		}
	}
}

// pack leaves out the policies that the other end has. It does not change the message.
func (last lastPolicies) pack(message *toProxy) *frame {
	if message.Update == nil {
		return &frame{Message: message}
	}
	update := *message.Update
	packed := &frame{Message: &toProxy{Update: &update, Answer: message.Answer}, Kept: map[string][]int{}}
	update.Delta.Hosts = maps.Clone(update.Delta.Hosts)
	for name, host := range update.Delta.Hosts {
		if host == nil || last[name] == nil {
			continue
		}
		numbers := make(map[*model.Policy]int, len(last[name]))
		for i, policy := range last[name] {
			numbers[policy] = i + 1
		}
		short, kept := *host, make([]int, len(host.Policies))
		short.Policies = slices.Clone(host.Policies)
		for i, policy := range host.Policies {
			if kept[i] = numbers[policy]; kept[i] != 0 {
				short.Policies[i] = nil
			}
		}
		update.Delta.Hosts[name], packed.Kept[name] = &short, kept
	}
	last.note(message.Update.Delta.Hosts)
	return packed
}

// unpack puts back what pack has left out.
func (last lastPolicies) unpack(packed *frame) (*toProxy, error) {
	update := packed.Message.Update
	if update == nil {
		return packed.Message, nil
	}
	for name, kept := range packed.Kept {
		for i, number := range kept {
			if number > len(last[name]) {
				return nil, fmt.Errorf("the watcher names a policy of %s that it has not sent", name)
			} else if number != 0 {
				update.Delta.Hosts[name].Policies[i] = last[name][number-1]
			}
		}
	}
	last.note(update.Delta.Hosts)
	return packed.Message, nil
}
