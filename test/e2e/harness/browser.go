package harness

import (
	"context"
	"os"
	"testing"

	"github.com/chromedp/chromedp"
)

// Browser is a tab of headless Chromium.
type Browser struct {
	t   testing.TB
	tab context.Context //nolint:containedctx // chromedp keeps the tab in it
}

// NewBrowser starts the Chromium on PATH, which ends with the test.
func NewBrowser(t testing.TB, more ...chromedp.ExecAllocatorOption) *Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.UserDataDir(TempDir(t)), chromedp.WSURLReadTimeout(4*Patience), chromedp.WindowSize(1200, 800),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // it cannot start as root otherwise
	process, kill := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	t.Cleanup(kill)
	tab, _ := chromedp.NewContext(process)
	if err := chromedp.Do(tab); err != nil {
		t.Fatalf("%v; install the package chromium, or run make test", err)
	}
	t.Cleanup(func() { _ = chromedp.Cancel(tab) }) // its helpers then stop writing into the folder
	return &Browser{t, tab}
}

// Run performs the actions, in order.
func (b *Browser) Run(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	result(b, chromedp.Steps(actions...))
}

// Load performs actions that lead to a new page, waits for it, and returns its status.
func (b *Browser) Load(actions ...chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, 2*Patience)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, actions...)
	Check(b.t, err)
	return int(response.Status)
}

// Texts returns the visible text of each element that a CSS selector matches.
func (b *Browser) Texts(selector string) []string {
	b.t.Helper()
	return Evaluate[[]string](b, "[...document.querySelectorAll(`"+selector+"`)].map(e => e.innerText.replace(/\\s+/g, ' ').trim())")
}

// Evaluate returns the value of a JavaScript expression, which the page's own policy does not bind.
func Evaluate[T any](b *Browser, expression string) T {
	b.t.Helper()
	return result(b, chromedp.Evaluate[T](expression))
}

// In returns the same tab for a subtest.
func (b *Browser) In(t testing.TB) *Browser { return &Browser{t, b.tab} }

// Screenshot returns the top of the page as a PNG.
func (b *Browser) Screenshot(width, height int64) []byte {
	b.t.Helper()
	b.Run(chromedp.EmulateViewport(width, height))
	return result(b, chromedp.CaptureScreenshot())
}

func result[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, 2*Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	Check(b.t, err)
	return value
}
