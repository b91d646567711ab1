package controller

import (
	"time"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/dataplane/publish"
)

// observer hears what the loop does, and must not hold it up. Any field may be nil.
type observer struct {
	// compiled gets each delta, before it is published.
	compiled func(*compile.Delta)
	// applied gets the time from taking changes to NGINX having them.
	applied func(took time.Duration)
	// loaded hears of each start and reload.
	loaded func(cause publish.Cause, conf *nginx.Conf, err error)
	// leads is called from another goroutine.
	leads func(leading bool)
}

type observers []observer

func (all observers) compiled(delta *compile.Delta) {
	for _, o := range all {
		if o.compiled != nil {
			o.compiled(delta)
		}
	}
}

func (all observers) applied(took time.Duration) {
	for _, o := range all {
		if o.applied != nil {
			o.applied(took)
		}
	}
}

func (all observers) loaded(cause publish.Cause, conf *nginx.Conf, err error) {
	for _, o := range all {
		if o.loaded != nil {
			o.loaded(cause, conf, err)
		}
	}
}

func (all observers) leads(leading bool) {
	for _, o := range all {
		if o.leads != nil {
			o.leads(leading)
		}
	}
}
