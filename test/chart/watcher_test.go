package chart

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

const (
	withWatcher = "--set=controller.watcher.enabled=true"
	tokenFolder = "/var/run/secrets/kubernetes.io/serviceaccount"
)

func controllerPod(t *testing.T, args ...string) corev1.PodSpec {
	t.Helper()
	return pods(t, render(t, append(args, "--show-only=templates/controller.yaml")...))[0].Spec
}

func mountedVolumes(container corev1.Container) (names []string) {
	for _, mount := range container.VolumeMounts {
		names = append(names, mount.Name)
	}
	slices.Sort(names)
	return names
}

// Whatever else the values say, the controller's container loses the credentials and nothing more.
func TestWatcherTakesOnlyTheCredentials(t *testing.T) {
	eachCase(t, func(t *testing.T, _, values string) {
		one, two := controllerPod(t, values, "--set=controller.watcher.enabled=false"), controllerPod(t, values, withWatcher)
		want, proxy, watcher := one.Containers[0], two.Containers[0], two.Containers[1]
		flags := func(role string) []string {
			return slices.Sorted(slices.Values(append([]string{"--role=" + role, "--watcher-socket=/run/genkan/watcher.sock"}, one.Containers[0].Args...)))
		}
		if diff := cmp.Diff(flags("watcher"), slices.Sorted(slices.Values(watcher.Args))); diff != "" {
			t.Errorf("the watcher's flags:\n%s", diff)
		}
		slices.Sort(proxy.Args)
		want.Args = flags("proxy")
		want.Ports = slices.DeleteFunc(want.Ports, func(port corev1.ContainerPort) bool { return port.Name == "webhook" })
		want.VolumeMounts = slices.DeleteFunc(want.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == "webhook-cert" })
		proxy.VolumeMounts = slices.DeleteFunc(proxy.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == "genkan-socket" && mount.ReadOnly })
		if diff := cmp.Diff(want, proxy); diff != "" {
			t.Errorf("the controller's container:\n%s", diff)
		}
		if *two.AutomountServiceAccountToken || !slices.Contains(mountedVolumes(watcher), "genkan-token") {
			t.Errorf("the token is mounted everywhere: %t; the watcher mounts %v", *two.AutomountServiceAccountToken, mountedVolumes(watcher))
		}
	})
}

func TestWatcherRunsAsTheControllersUserWithNoMoreRights(t *testing.T) {
	got := controllerPod(t, withWatcher, valuesFlag(t, `controller:
  containerSecurityContext: {runAsUser: 2000, runAsNonRoot: true, allowPrivilegeEscalation: true, capabilities: {add: [NET_BIND_SERVICE]}}
  watcher: {securityContext: {runAsGroup: 3000, runAsNonRoot: false}}`)).Containers[1].SecurityContext
	want := &corev1.SecurityContext{
		RunAsUser: new(int64(2000)), RunAsGroup: new(int64(3000)), RunAsNonRoot: new(false), AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWatcherTakesTheUsersCredentials(t *testing.T) {
	for values, want := range map[string]string{
		"controller: {watcher: {extraVolumeMounts: [{name: mine, mountPath: " + tokenFolder + "/}]}}":         "genkan-socket mine webhook-cert",
		"controller: {watcher: {extraVolumeMounts: [{name: mine, mountPath: /usr/local/certificates}]}}":      "genkan-socket genkan-token mine",
		"{serviceAccount: {automountServiceAccountToken: false}}":                                             "genkan-socket genkan-token webhook-cert",
		"{serviceAccount: {automountServiceAccountToken: false}, controller: {extraArgs: {kubeconfig: /kc}}}": "genkan-socket webhook-cert",
	} {
		if got := strings.Join(mountedVolumes(controllerPod(t, withWatcher, valuesFlag(t, values)).Containers[1]), " "); got != want {
			t.Errorf("%s: the watcher mounts %s, want %s", values, got, want)
		}
	}
}

// These are the values that --reuse-values gives after a chart that had no watcher.
func TestWatcherNeedsNoValueButEnabled(t *testing.T) {
	bare := controllerPod(t, withWatcher, "--set=controller.watcher.containerName=null,controller.watcher.resources=null")
	if diff := cmp.Diff(controllerPod(t, withWatcher), bare); diff != "" {
		t.Error(diff)
	}
}

func TestValuesThatUndoTheWatcherAreRefused(t *testing.T) {
	const mounted = "extraVolumeMounts: [{name: mine, mountPath: /etc/mine/}], "
	for values, want := range map[string]string{
		"shareProcessNamespace: true":                                                                                       "controller.shareProcessNamespace",
		"containerSecurityContext: {privileged: true}":                                                                      "privileged",
		"extraArgs: {role: all}":                                                                                            "controller.extraArgs.role",
		"extraVolumeMounts: [{name: genkan-token, mountPath: /token}]":                                                      "the watcher's token",
		"extraVolumeMounts: [{name: a, mountPath: " + tokenFolder + "}]":                                                    "a ServiceAccount token",
		mounted + "extraArgs: {kubeconfig: /etc/mine/config}":                                                               "the file of --kubeconfig",
		mounted + "admissionWebhooks: {key: /etc/mine/tls.key}":                                                             "Move it to controller.watcher.extraVolumeMounts",
		mounted + "extraArgs: {kubeconfig: /etc/mine-not/config}":                                                           "",
		mounted + "extraVolumes: [{name: mine, projected: {sources: [{serviceAccountToken: {path: t}}]}}]":                  "a ServiceAccount token",
		mounted + "extraVolumes: [{name: mine, projected: {sources: [{serviceAccountToken: {path: t, audience: vault}}]}}]": "",
	} {
		_, err := helm("template", chartDir, withWatcher, valuesFlag(t, "controller: {"+values+"}"))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", values, err, want)
		}
	}
}

func TestNotesOnTheWatcher(t *testing.T) {
	const on = "replicaCount: 2, watcher: {enabled: true}, "
	for values, want := range map[string]string{
		on:                                       "",
		on + "autoscaling: {enabled: true}":      "Run two replicas or more",
		on + "resources: {limits: {memory: 1G}}": "lacks limits.memory,",
		on + "extraContainers: [{name: logs}, {name: sync, volumeMounts: [{name: genkan-token, mountPath: " + tokenFolder + "}]}]": "no ServiceAccount token: logs.",
		"watcher: {extraEnvs: [{name: A}]}": "controller.watcher.extraEnvs: it needs controller.watcher.enabled",
	} {
		got := notes(t, valuesFlag(t, "controller: {"+values+"}"))
		if !strings.Contains(got, want) || want == "" && strings.Contains(got, "controller.watcher") {
			t.Errorf("%s: want %q in the notes:\n%s", values, want, got)
		}
	}
}
