package agent

import (
	"context"
	"errors"
	"time"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/sync/singleflight"

	"github.com/genkan-ingress/genkan/internal/fair"
)

// longestQueue is how long a password may wait for its turn.
const longestQueue = 10 * time.Second

// hasher checks passwords on half of the CPUs, however many are guessed.
type hasher struct {
	compare  func(hash, password []byte) error
	turns    *fair.Turns
	checking singleflight.Group
}

func newHasher() *hasher {
	return &hasher{compare: bcrypt.CompareHashAndPassword, turns: fair.NewTurns()}
}

type passwordQuestion struct {
	Namespace, Hash string
	Password        []byte
}

type passwordAnswer struct {
	Matches bool `json:"matches"`
}

// check hashes once for all who ask the same at one time, as a browser's first requests do.
func (h *hasher) check(ctx context.Context, q passwordQuestion) (passwordAnswer, error) {
	const significant = 72 // bcrypt ignores the rest, and Go's refuses it
	password := q.Password[:min(len(q.Password), significant)]
	matches, err, _ := h.checking.Do(q.Namespace+" "+q.Hash+" "+string(password), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestQueue)
		defer cancel()
		var matches bool
		if h.turns.Do(ctx, q.Namespace, func() { matches = h.compare([]byte(q.Hash), password) == nil }) != nil {
			return false, errors.New("too many passwords are being checked")
		}
		return matches, nil
	})
	return passwordAnswer{matches.(bool)}, err
}
