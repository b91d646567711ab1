package compile

import (
	"container/heap"
	"math"

	"github.com/genkan-ingress/genkan/internal/model"
)

const never = math.MaxInt64

// calendar holds the certificates in use, by the time at which each must be judged again.
type calendar struct {
	byName map[string]*appointment
	queue  appointments
}

type appointment struct {
	certificate *model.Certificate
	// next is a Unix time, or never.
	next int64
	// phrase is what was last said of the certificate.
	phrase string
	index  int
}

func (c *calendar) set(certificate *model.Certificate, next int64) *appointment {
	a := c.byName[certificate.Name]
	if a == nil {
		a = &appointment{}
		c.byName[certificate.Name] = a
		heap.Push(&c.queue, a)
	}
	a.certificate, a.next = certificate, next
	heap.Fix(&c.queue, a.index)
	return a
}

func (c *calendar) remove(a *appointment) {
	delete(c.byName, a.certificate.Name)
	heap.Remove(&c.queue, a.index)
}

// appointments implements heap.Interface.
type appointments []*appointment

func (q appointments) Len() int           { return len(q) }
func (q appointments) Less(i, j int) bool { return q[i].next < q[j].next }

func (q appointments) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *appointments) Push(value any) {
	a := value.(*appointment)
	a.index, *q = len(*q), append(*q, a)
}

func (q *appointments) Pop() any {
	last := len(*q) - 1
	a := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return a
}
