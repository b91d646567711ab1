package controller

import (
	"context"
	"encoding/json"
	"time"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/dataplane/link"
	"github.com/genkan-ingress/genkan/internal/inspect"
)

// causesTimeout is how long an explanation waits for the watcher, before it goes without.
const causesTimeout = 5 * time.Second

// explain is the inspect.Compiler of one process.
func (w *watcher) explain(_ context.Context, question compile.Question) ([]compile.Cause, error) {
	return w.compiler.Explain(question), nil
}

// compilerBehind is the inspect.Compiler of a proxy. At the other end, answerQuestion serves it.
func compilerBehind(client *link.Client) inspect.Compiler {
	return func(ctx context.Context, question compile.Question) (causes []compile.Cause, err error) {
		ctx, cancel := context.WithTimeout(ctx, causesTimeout)
		defer cancel()
		text, err := json.Marshal(question)
		if err == nil {
			text, err = client.AskCauses(ctx, text)
		}
		if err == nil {
			err = json.Unmarshal(text, &causes)
		}
		return causes, err
	}
}

func (w *watcher) answerQuestion(text []byte) ([]byte, error) {
	var question compile.Question
	if err := json.Unmarshal(text, &question); err != nil {
		return nil, err
	}
	return json.Marshal(w.compiler.Explain(question))
}
