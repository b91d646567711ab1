package chart

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
)

func TestLint(t *testing.T) {
	eachCase(t, func(t *testing.T, _, values string) {
		if out, err := helm("lint", "--strict", chartDir, values); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	})
}

func TestGolden(t *testing.T) {
	eachCase(t, func(t *testing.T, name, values string) {
		text := render(t, values).text(t, "helm.sh/chart", "app.kubernetes.io/version", "app.kubernetes.io/part-of", "app.kubernetes.io/managed-by")
		wantFile(t, "testdata/"+name+".golden.yaml", text)
	})
}

func TestObjectsFitTheirKubernetesTypes(t *testing.T) {
	strict := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	eachCase(t, func(t *testing.T, _, values string) {
		for _, object := range render(t, values) {
			encoded, err := json.Marshal(object)
			must(t, err)
			if _, _, err := strict.Decode(encoded, nil, nil); err != nil && !runtime.IsNotRegisteredError(err) {
				t.Errorf("%s %s: %v", object.GetKind(), object.GetName(), err)
			}
		}
	})
}

func pods(t *testing.T, objects manifests) []corev1.PodTemplateSpec {
	var templates []corev1.PodTemplateSpec
	for _, d := range all[appsv1.Deployment](t, objects, "Deployment") {
		templates = append(templates, d.Spec.Template)
	}
	for _, d := range all[appsv1.DaemonSet](t, objects, "DaemonSet") {
		templates = append(templates, d.Spec.Template)
	}
	for _, j := range all[batchv1.Job](t, objects, "Job") {
		templates = append(templates, j.Spec.Template)
	}
	return templates
}

func TestPodsAreRestrictedAndReadOnly(t *testing.T) {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	must(t, err)
	restricted := api.LevelVersion{Level: api.LevelRestricted, Version: api.LatestVersion()}
	for _, kind := range []string{"Deployment", "DaemonSet", "Deployment,controller.watcher.enabled=true", "DaemonSet,controller.watcher.enabled=true"} {
		templates := pods(t, render(t, "--set=defaultBackend.enabled=true,controller.metrics.enabled=true,controller.kind="+kind))
		if len(templates) != 4 {
			t.Fatalf("%s: got %d pod templates, want the controller, the default backend and two Jobs", kind, len(templates))
		}
		for _, pod := range templates {
			if result := policy.AggregateCheckResults(evaluator.EvaluatePod(restricted, &pod.ObjectMeta, &pod.Spec)); !result.Allowed {
				t.Errorf("%s: %s", pod.Spec.Containers[0].Name, result.ForbiddenDetail())
			}
			for _, container := range pod.Spec.Containers {
				if !*container.SecurityContext.ReadOnlyRootFilesystem {
					t.Errorf("%s can write its root file system", container.Name)
				}
			}
		}
	}
}

func TestServingPodsWriteOnlyStatusEventsAndTheirLease(t *testing.T) {
	objects := render(t, "--no-hooks")
	var rules []rbacv1.PolicyRule
	for _, role := range all[rbacv1.Role](t, objects, "Role") {
		rules = append(rules, role.Rules...)
	}
	for _, role := range all[rbacv1.ClusterRole](t, objects, "ClusterRole") {
		rules = append(rules, role.Rules...)
	}
	var writable []string
	for _, rule := range rules {
		if slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" }) {
			writable = append(writable, rule.Resources...)
		}
	}
	slices.Sort(writable)
	if diff := cmp.Diff([]string{"events", "ingresses/status", "leases"}, slices.Compact(writable)); diff != "" {
		t.Error(diff)
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for flag, want := range map[string]string{
		"--set=controller.kind=StatefulSet":                      "kind",
		"--set=controller.replicaCount=two":                      "replicaCount",
		"--set=controller.replicaCount=-1":                       "replicaCount",
		"--set-string=rbac.minimal=false":                        "minimal",
		"--set-string=controller.watcher.enabled=false":          "enabled",
		"--set=controller.config=gzip":                           "config",
		"--set=controller.extraArgs={--v=2}":                     "extraArgs",
		"--set=controller.tolerations.key=x":                     "tolerations",
		"--set=controller.image.digest=latest":                   "digest",
		"--set=controller.service.type=Loadbalancer":             "type",
		"--set=controller.admissionWebhooks.failurePolicy=Maybe": "failurePolicy",
		"--set=rbac.scope=true":                                  "set controller.scope.enabled=true",
		"--set=controller.http3.enabled=true,udp.443=a/b:443":    "port of HTTP/3",
		"--set=defaultsFrom=null":                                "--reset-then-reuse-values",
	} {
		if _, err := helm("template", chartDir, flag); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", flag, err, want)
		}
	}
}
