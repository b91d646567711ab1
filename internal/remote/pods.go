// Package remote finds a Genkan's pod in a cluster, and reaches its status port as kubectl port-forward does.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/genkan-ingress/genkan/internal/kube"
	"github.com/genkan-ingress/genkan/internal/settings"
)

// UnreachableError says that the cluster answers, but has no pod that this user can ask.
type UnreachableError struct{ error }

// Wanted says which pod to ask. Any field may be empty.
type Wanted struct {
	Namespace, Name string
	// Usual is the namespace of the user's context, for one who may not look everywhere.
	Usual string
}

// Pod is a running Genkan.
type Pod struct {
	Namespace, Name string
	ready           bool
	options         *settings.Options
}

func (p Pod) String() string { return p.Namespace + "/" + p.Name }

// ClassFlags returns the flags that say which Ingresses are the pod's, by name. The zero Pod has none.
func (p Pod) ClassFlags() map[string]string {
	if p.options == nil {
		return nil
	}
	return map[string]string{"controller-class": p.options.ControllerClass, "ingress-class": p.options.IngressClass}
}

// installation is equal among the replicas of one controller.
func (p Pod) installation() string { return p.Namespace + " " + p.options.ControllerClass }

// Find returns the pod to ask. Of several controllers it chooses none: anybody can label a pod like a controller's.
func Find(ctx context.Context, client *kube.Client, wanted Wanted) (Pod, error) {
	listed, err := list(ctx, client, wanted)
	if apierrors.IsForbidden(err) {
		return Pod{}, UnreachableError{errors.New("you may not list the controller's pods; name its namespace with -n, or a pod with --pod")}
	} else if err != nil {
		return Pod{}, fmt.Errorf("cannot read the cluster: %w", err)
	}
	best := map[string]Pod{}
	for i := range listed {
		if listed[i].Status.Phase != corev1.PodRunning || wanted.Name == "" && !runsGenkan(&listed[i]) {
			continue
		}
		pod := podOf(&listed[i])
		if other, found := best[pod.installation()]; !found || pod.ready && !other.ready {
			best[pod.installation()] = pod
		}
	}
	pods := slices.SortedFunc(maps.Values(best), func(a, b Pod) int { return strings.Compare(a.String(), b.String()) })
	switch {
	case len(pods) == 1:
		return pods[0], nil
	case len(pods) > 1:
		return Pod{}, several(pods)
	case wanted.Name != "":
		return Pod{}, fmt.Errorf("the pod %s is not running", wanted.Name)
	case wanted.Namespace != "":
		return Pod{}, fmt.Errorf("no pod of Genkan runs in the namespace %s; give the controller's own namespace with -n, or none", wanted.Namespace)
	}
	return Pod{}, UnreachableError{errors.New("no pod of Genkan runs in the cluster")}
}

func several(pods []Pod) error {
	text := "the cluster has several controllers; choose one with:"
	for _, pod := range pods {
		text += fmt.Sprintf("\n  -n %s --pod %s   (class %q)", pod.Namespace, pod.Name, pod.options.IngressClass)
	}
	return errors.New(text)
}

func list(ctx context.Context, client *kube.Client, wanted Wanted) ([]corev1.Pod, error) {
	if wanted.Name != "" && wanted.Namespace != "" { // this needs no right to list
		pod, err := client.Pods(wanted.Namespace).Get(ctx, wanted.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return []corev1.Pod{*pod}, nil
	}
	options := metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=controller"}
	if wanted.Name != "" {
		options = metav1.ListOptions{FieldSelector: "metadata.name=" + wanted.Name}
	}
	pods, err := client.Pods(wanted.Namespace).List(ctx, options)
	if apierrors.IsForbidden(err) && wanted.Namespace == "" {
		if near, nearErr := client.Pods(wanted.Usual).List(ctx, options); nearErr == nil && len(near.Items) > 0 {
			return near.Items, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

// runsGenkan tells Genkan's pods from those of ingress-nginx, whose labels and arguments they keep.
func runsGenkan(pod *corev1.Pod) bool {
	return strings.HasPrefix(pod.Labels["helm.sh/chart"], "genkan-") || slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return strings.Contains(c.Image, "genkan") || len(c.Command) > 0 && strings.HasSuffix(c.Command[0], "genkan")
	})
}

func podOf(pod *corev1.Pod) Pod {
	found := Pod{Namespace: pod.Namespace, Name: pod.Name, options: &settings.Options{}}
	found.ready = pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	found.options.Bind(flags)
	flags.SetOutput(io.Discard)
	for _, container := range pod.Spec.Containers {
		args := slices.Concat(container.Command, container.Args)
		// Only these are read: others may hold variables that are not filled in, or be a sidecar's.
		for _, name := range []string{"status-port", "controller-class", "ingress-class"} {
			for i, arg := range args {
				if arg == "--"+name || strings.HasPrefix(arg, "--"+name+"=") {
					_ = flags.Set(name, valueAt(args, i)) // the default stays
				}
			}
		}
	}
	return found
}

// valueAt returns the value of the flag at an index, whether it is written with = or as the next argument.
func valueAt(args []string, i int) string {
	if _, value, found := strings.Cut(args[i], "="); found || i+1 == len(args) {
		return value
	}
	return args[i+1]
}
