package publish

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
)

// attempt is one try at loading a plan. Checking and reloading can take seconds, so it
// holds all that it needs, and runs beside the publisher, which goes on pushing.
type attempt struct {
	Reload
	nginx  *nginx.NGINX
	global *global
	// plan will hold has; loaded, which may be nil, holds had.
	plan, loaded *nginx.Plan
	has, had     contents
	// retest says that NGINX may now refuse what it once took, as when a name in a snippet no longer resolves.
	retest bool
	// snapshot fills a new dict. It reads the tables, so an attempt that has one does not run beside the publisher.
	snapshot func(io.Writer) error

	// The rest is its result, to be read once done is closed.
	done chan struct{}
	took time.Duration
	conf *nginx.Conf
	// retired lists the workers that the reload replaced.
	retired []int
	// refused is why NGINX did not take the plan; then either refusals, badTemplate or err says what to do.
	refused, badTemplate, err error
	refusals                  map[model.Subject]string
}

func (a *attempt) run(ctx context.Context) {
	defer close(a.done)
	defer func(began time.Time) { a.took = time.Since(began) }(time.Now())
	a.conf, a.err = a.test(ctx, a.plan)
	if refusal, refused := errors.AsType[*nginx.Refusal](a.err); refused {
		a.refused, a.err = refusal, nil
		a.bisect(ctx, refusal)
	} else if a.err == nil {
		a.retired = a.nginx.Accepting()
		a.err = a.nginx.Load(ctx, a.conf, a.snapshot)
	}
}

func (a *attempt) test(ctx context.Context, plan *nginx.Plan) (*nginx.Conf, error) {
	conf, err := a.nginx.Render(plan)
	if err == nil && (a.retest || !a.nginx.Runs(conf)) {
		err = a.nginx.Test(ctx, conf)
	}
	return conf, err
}

func (a *attempt) isOver() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}
