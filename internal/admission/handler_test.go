package admission

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	admissionv1 "k8s.io/api/admission/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
)

func ingressNamed(name string, annotations map[string]string) *networkingv1.Ingress {
	backend := networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: name, Port: networkingv1.ServiceBackendPort{Number: 80}}}
	rule := networkingv1.IngressRule{Host: name + ".test"}
	rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{Path: "/", PathType: new(networkingv1.PathTypePrefix), Backend: backend}}}
	return &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Annotations: annotations},
		Spec:       networkingv1.IngressSpec{IngressClassName: new("nginx"), Rules: []networkingv1.IngressRule{rule}},
	}
}

func handlerAmong(ingresses int) http.Handler {
	objects := store.New()
	for i := range ingresses {
		objects.Put(store.Convert(ingressNamed(fmt.Sprint("web-", i), nil)))
	}
	compiler := compile.New(objects, compile.Options{Scope: settings.DefaultOptions().Scope, NoClasses: true}, ingress.New())
	compiler.Update(objects.TakeChanges())
	compiled := make(chan struct{})
	close(compiled)
	return Handler(compiler, compiled)
}

// reviewOf is the update of an Ingress that exists, which is the most work.
func reviewOf(annotations map[string]string) []byte {
	text, _ := json.Marshal(admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
		UID: "the-uid", Kind: ingressKind, Operation: admissionv1.Update,
		Object: runtime.RawExtension{Object: ingressNamed("web-1", annotations)}, OldObject: runtime.RawExtension{Object: ingressNamed("web-1", nil)},
	}})
	return text
}

var brokenReview = reviewOf(map[string]string{"nginx.ingress.kubernetes.io/whitelist-source-range": "office"})

func post(h http.Handler, body io.Reader) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	h.ServeHTTP(answer, httptest.NewRequestWithContext(context.Background(), http.MethodPost, Path, body))
	return answer
}

func wantAnswer(t *testing.T, answer *httptest.ResponseRecorder, status int, text string) {
	t.Helper()
	if answer.Code != status || !strings.Contains(answer.Body.String(), text) {
		t.Errorf("got %d %.300s, want %d and %q", answer.Code, answer.Body, status, text)
	}
}

func TestBadReviews(t *testing.T) {
	h := handlerAmong(2)
	for _, c := range []struct {
		body   string
		status int
		text   string
	}{
		{"", http.StatusBadRequest, "not an AdmissionReview"},
		{"{}", http.StatusBadRequest, "no request"},
		{string(brokenReview[:200]), http.StatusBadRequest, "unexpected EOF"},
		{strings.Replace(string(brokenReview), `"Ingress"`, `"Pod"`, 1), http.StatusBadRequest, "Kind=Pod"},
		{`{"a":` + strings.Repeat("[", 1<<20), http.StatusBadRequest, "max depth"},
		{`{"a":"` + strings.Repeat("a", maxBody), http.StatusRequestEntityTooLarge, "larger than 7 MiB"},
		{string(brokenReview), http.StatusOK, `"uid":"the-uid","allowed":false`},
	} {
		wantAnswer(t, post(h, strings.NewReader(c.body)), c.status, c.text)
	}
}

func TestAnAnswerHasBoundedWarnings(t *testing.T) {
	unknown := map[string]string{}
	for i := range 100 {
		unknown[fmt.Sprint("nginx.ingress.kubernetes.io/unknown-", i)] = "a"
	}
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(post(handlerAmong(2), bytes.NewReader(reviewOf(unknown))).Body).Decode(&review); err != nil {
		t.Fatal(err)
	}
	if got := review.Response; !got.Allowed || len(got.Warnings) != maxLines+1 || !strings.Contains(got.Warnings[maxLines], "more; genkan check") {
		t.Errorf("the answer is %+v", got)
	}
}

func TestReviewsBeyondTheLimitWaitAndThenGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := handlerAmong(2)
		slow, feed := io.Pipe()
		for range maxReviews {
			go post(h, struct{ io.Reader }{slow})
		}
		synctest.Wait()
		wantAnswer(t, post(h, bytes.NewReader(brokenReview)), http.StatusServiceUnavailable, "too many reviews")
		_ = feed.Close()
		wantAnswer(t, post(h, bytes.NewReader(brokenReview)), http.StatusOK, `"allowed":false`)
	})
}

func TestNothingIsAdmittedBeforeTheFirstCompilation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := Handler(compile.New(store.New(), compile.Options{}, ingress.New()), make(chan struct{}))
		wantAnswer(t, post(h, bytes.NewReader(brokenReview)), http.StatusServiceUnavailable, "has not read")
	})
}

var soundReview = reviewOf(map[string]string{"nginx.ingress.kubernetes.io/enable-cors": "true"})

// Allocations stand for the work done, and unlike time they do not vary with the machine's load.
func TestAReviewCostsTheSameAmongManyIngresses(t *testing.T) {
	cost := func(ingresses int) float64 {
		h := handlerAmong(ingresses)
		wantAnswer(t, post(h, bytes.NewReader(soundReview)), http.StatusOK, "Service shop/web-1 does not exist")
		return testing.AllocsPerRun(20, func() { post(h, bytes.NewReader(soundReview)) })
	}
	if few, many := cost(10), cost(1000); many > few*1.1 {
		t.Errorf("a review takes %.0f allocations among 10 Ingresses, and %.0f among 1,000", few, many)
	}
}

func BenchmarkReview(b *testing.B) {
	for _, ingresses := range []int{10, 1000, 10000} {
		b.Run(fmt.Sprint("among ", ingresses), func(b *testing.B) {
			h := handlerAmong(ingresses)
			for b.Loop() {
				post(h, bytes.NewReader(soundReview))
			}
		})
	}
}
