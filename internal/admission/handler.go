package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	admissionv1 "k8s.io/api/admission/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/manifest"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Path is where the API server sends its reviews, of any kind.
const Path = "/networking/v1/ingresses"

const (
	// maxBody holds a review of an update: two objects of the API server's 3 MiB, and their envelope.
	maxBody = 7 << 20
	// maxReviews is how many are read and judged at once.
	maxReviews = 16
	// maxWait is how long a review waits for its turn. The API server gives up after 10 s by default.
	maxWait = 8 * time.Second
	// maxLines is the most refusals, and the most warnings, in one answer.
	maxLines = 20
)

var ingressKind = metav1.GroupVersionKind(networkingv1.SchemeGroupVersion.WithKind("Ingress"))

// Review describes one that was answered.
type Review struct {
	Object  store.Key
	Allowed bool
	Bytes   int
	// Total includes the wait for a turn.
	Judging, Total time.Duration
}

type handler struct {
	compiler  *compile.Compiler
	compiled  <-chan struct{}
	slots     *semaphore.Weighted
	observers []func(Review)
}

// Handler answers AdmissionReviews. Until compiled is closed it holds them back, as a
// compiler that has seen no objects would admit anything.
func Handler(compiler *compile.Compiler, compiled <-chan struct{}, observers ...func(Review)) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+Path, &handler{compiler, compiled, semaphore.NewWeighted(maxReviews), observers})
	return mux
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	arrived := time.Now()
	if err := h.takeTurn(r.Context()); err != nil {
		w.Header().Set("Retry-After", "1")
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer h.slots.Release(1)

	var review admissionv1.AdmissionReview
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&review)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, fmt.Sprintf("the review is larger than %d MiB", maxBody>>20), http.StatusRequestEntityTooLarge)
		return
	}
	var found []diagnostic.Diagnostic
	read := time.Now()
	if err == nil {
		found, err = h.review(review.Request)
	}
	if err != nil {
		http.Error(w, "this is not an AdmissionReview of an Ingress or a route: "+err.Error(), http.StatusBadRequest)
		return
	}
	request := review.Request
	review.Request, review.Response = nil, respond(request, found)
	for _, observe := range h.observers {
		observe(Review{
			Object:  store.Key{Kind: store.Kind(request.Kind.Kind), Namespace: request.Namespace, Name: request.Name},
			Allowed: review.Response.Allowed, Bytes: len(request.Object.Raw), Judging: time.Since(read), Total: time.Since(arrived),
		})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // it fails only if the API server has hung up
}

func (h *handler) takeTurn(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	select {
	case <-h.compiled:
	case <-ctx.Done():
		return errors.New("the controller has not read the cluster's Ingresses yet; try again")
	}
	if h.slots.Acquire(ctx, 1) != nil {
		return errors.New("too many reviews are under way; try again")
	}
	return nil
}

func (h *handler) review(request *admissionv1.AdmissionRequest) ([]diagnostic.Diagnostic, error) {
	switch {
	case request == nil:
		return nil, errors.New("it has no request")
	case !isJudged(request.Kind):
		return nil, fmt.Errorf("its kind is %s", request.Kind.String())
	case request.Operation != admissionv1.Create && request.Operation != admissionv1.Update:
		return nil, nil
	}
	kind := store.Kind(request.Kind.Kind)
	object := manifest.New(kind)
	if err := json.Unmarshal(request.Object.Raw, object); err != nil || object.GetDeletionTimestamp() != nil {
		return nil, err
	}
	var old manifest.Object
	if request.Operation == admissionv1.Update {
		old = manifest.New(kind)
		if err := json.Unmarshal(request.OldObject.Raw, old); err != nil {
			return nil, err
		}
	}
	return judge(h.compiler, object, old), nil
}

// isJudged takes any version of Gateway API's kinds, as they differ only in what their schemas allow.
func isJudged(kind metav1.GroupVersionKind) bool {
	return kind == ingressKind || kind.Group == gatewayv1.GroupName && store.Kind(kind.Kind).IsGatewayAPI()
}

func respond(request *admissionv1.AdmissionRequest, found []diagnostic.Diagnostic) *admissionv1.AdmissionResponse {
	var refusals, warnings []string
	for _, d := range found {
		// A warning travels in an HTTP header, and is dropped if it has a line break.
		line := strings.Join(strings.Fields(d.String()), " ")
		if Refuses(d) {
			refusals = append(refusals, line)
		} else if d.Severity == diagnostic.Warning || d.Reason == diagnostic.Differs {
			warnings = append(warnings, line)
		}
	}
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: len(refusals) == 0, Warnings: shorten(warnings)}
	if !response.Allowed {
		what := "an object of Gateway API"
		if request.Kind == ingressKind {
			what = "an Ingress"
		}
		slog.Info("admission refused "+what, "user", request.UserInfo.Username, "reason", refusals[0])
		response.Result = &metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusBadRequest, Reason: metav1.StatusReasonBadRequest,
			Message: strings.Join(shorten(refusals), "\n"),
		}
	}
	return response
}

func shorten(lines []string) []string {
	if len(lines) <= maxLines {
		return lines
	}
	return append(lines[:maxLines], fmt.Sprintf("and %d more; genkan check lists them all.", len(lines)-maxLines))
}
