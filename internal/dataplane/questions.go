package dataplane

import (
	"crypto/rand"
	"slices"

	"github.com/genkan-ingress/genkan/internal/model"
)

// questions is what the proxy has to ask of the compiler. Nothing is published while a question is
// open, as the model still holds what NGINX has refused.
type questions struct {
	open bool
	// unasked holds the refusals that did not fit into the report.
	unasked []model.Refusal
	// refusedInSetup says that something was refused which another template might mend.
	refusedInSetup bool
	// rounds counts the refusals in a row.
	rounds int
}

// refuse tells the compiler what NGINX will not take.
func (p *Proxy) refuse(reasons map[model.Subject]string) {
	q := &p.questions
	for subject, reason := range reasons {
		q.unasked = append(q.unasked, model.Refusal{Subject: subject, Reason: Clip(reason)})
		q.refusedInSetup = q.refusedInSetup || DependsOnSetup(subject)
	}
	q.rounds++
	p.report.RefusedUnder = ConfigID(p.config)
	p.ask()
}

// ask opens a question, with as many refusals as fit.
func (p *Proxy) ask() {
	q := &p.questions
	count := 0
	for bytes := 0; count < len(q.unasked) && bytes < maxRefusalBytes; count++ {
		bytes += len(q.unasked[count].Subject.Text) + len(q.unasked[count].Reason)
	}
	p.report.Refusals, q.unasked = slices.Clone(q.unasked[:count]), q.unasked[count:]
	p.report.Question++
	q.open = true
}

// noteAnswer closes the question that an update answers.
func (p *Proxy) noteAnswer(update *Update) {
	q := &p.questions
	if update.Full { // NGINX judges all of it anew
		q.unasked = nil
	} else if !q.open || update.Answered != p.report.Question {
		return
	}
	q.open, p.report.Refusals = false, nil
	if len(q.unasked) > 0 {
		p.ask()
	}
}

// changeSetup has the compiler offer again what NGINX has refused. The proxy waits
// for that, so that one reload brings both the new setup and what it mends.
func (p *Proxy) changeSetup() {
	q := &p.questions
	p.report.Setup = rand.Text()
	if q.refusedInSetup {
		q.refusedInSetup = false
		q.unasked = slices.DeleteFunc(slices.Concat(p.report.Refusals, q.unasked), func(r model.Refusal) bool { return DependsOnSetup(r.Subject) })
		p.ask()
	}
}
