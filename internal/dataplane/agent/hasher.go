package agent

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"k8s.io/utils/lru"
)

// longestQueue is how long a password may wait for its turn.
const longestQueue = 10 * time.Second

// hasher checks passwords on half of the CPUs, however many are guessed. A namespace
// has no more waiting for those than they can take at once, so namespaces take turns.
type hasher struct {
	compare  func(hash, password []byte) error
	width    int64
	cpus     *semaphore.Weighted
	checking singleflight.Group

	mu    sync.Mutex
	lanes *lru.Cache
}

func newHasher() *hasher {
	width := int64(max(1, runtime.GOMAXPROCS(0)/2))
	return &hasher{compare: bcrypt.CompareHashAndPassword, width: width, cpus: semaphore.NewWeighted(width), lanes: lru.New(4096)}
}

type passwordQuestion struct {
	Namespace, Hash string
	Password        []byte
}

type passwordAnswer struct {
	Matches bool `json:"matches"`
}

func (h *hasher) lane(namespace string) *semaphore.Weighted {
	h.mu.Lock()
	defer h.mu.Unlock()
	if lane, known := h.lanes.Get(namespace); known {
		return lane.(*semaphore.Weighted)
	}
	lane := semaphore.NewWeighted(h.width)
	h.lanes.Add(namespace, lane)
	return lane
}

// check hashes once for all who ask the same at one time, as a browser's first requests do.
func (h *hasher) check(ctx context.Context, q passwordQuestion) (passwordAnswer, error) {
	const significant = 72 // bcrypt ignores the rest, and Go's refuses it
	password := q.Password[:min(len(q.Password), significant)]
	matches, err, _ := h.checking.Do(q.Namespace+" "+q.Hash+" "+string(password), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestQueue)
		defer cancel()
		for _, queue := range []*semaphore.Weighted{h.lane(q.Namespace), h.cpus} {
			if queue.Acquire(ctx, 1) != nil {
				return false, errors.New("too many passwords are being checked")
			}
			defer queue.Release(1)
		}
		return h.compare([]byte(q.Hash), password) == nil, nil
	})
	return passwordAnswer{matches.(bool)}, err
}
