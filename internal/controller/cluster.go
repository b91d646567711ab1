package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/genkan-ingress/genkan/internal/kube"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/source"
	"github.com/genkan-ingress/genkan/internal/status"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/version"
)

// cluster is the controller's place in Kubernetes.
type cluster struct {
	client *kube.Client
	pod    *corev1.Pod
	zone   string
	source *source.Cluster
	status *status.Writer
	// gateways is nil without --enable-gateway-api.
	gateways *status.Gateways
}

// apiPatience is how long the API server may be away at the start.
const apiPatience = time.Minute

func connect(ctx context.Context, options *settings.Options, objects *store.Store) (*cluster, error) {
	config, err := restConfig(options)
	if err != nil {
		return nil, err
	}
	name, namespace := os.Getenv("POD_NAME"), os.Getenv("POD_NAMESPACE")
	for variable, field := range map[string]string{"POD_NAME": "metadata.name", "POD_NAMESPACE": "metadata.namespace"} {
		if os.Getenv(variable) == "" {
			err = errors.Join(err, fmt.Errorf("the environment variable %s is not set; give it the pod's %s through the downward API", variable, field))
		}
	}
	if err != nil {
		return nil, err
	}
	c := &cluster{}
	if c.source, err = source.NewCluster(config, objects, options.Scope); err != nil {
		return nil, err
	}
	config.ContentType, config.QPS, config.Burst = runtime.ContentTypeProtobuf, 400, 400
	if c.client, err = kube.New(config); err != nil {
		return nil, err
	}
	if c.pod, err = fetchPod(ctx, c.client, namespace, name); err != nil {
		return nil, err
	}
	c.status = status.NewWriter(c.client, c.pod, options.Status)
	c.source.OnStatus = c.status.Observe
	if options.EnableGatewayAPI {
		if err := c.addGateways(ctx, config, options, objects); err != nil {
			return nil, err
		}
	}
	if options.TopologyAwareRouting {
		if node, err := c.client.Nodes.Get(ctx, c.pod.Spec.NodeName, metav1.GetOptions{}); err == nil {
			c.zone = node.Labels[corev1.LabelTopologyZone]
		}
		if c.zone == "" {
			slog.Warn("--enable-topology-aware-routing has no effect: the pod's node cannot be read, or has no label " + corev1.LabelTopologyZone)
		}
	}
	return c, nil
}

func restConfig(options *settings.Options) (config *rest.Config, err error) {
	if options.Kubeconfig == "" && options.APIServerHost == "" {
		if config, err = rest.InClusterConfig(); err != nil {
			return nil, errors.New("this is not a pod of a cluster; give --kubeconfig, or serve a folder with --manifests")
		}
	} else if config, err = clientcmd.BuildConfigFromFlags(options.APIServerHost, options.Kubeconfig); err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	if options.APIServerHost != "" && options.CertificateAuthority != "" {
		config.CAFile, config.CAData = options.CertificateAuthority, nil
	}
	config.UserAgent = "genkan/" + version.String()
	return config, nil
}

func fetchPod(ctx context.Context, client *kube.Client, namespace, name string) (*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, apiPatience)
	defer cancel()
	for {
		pod, err := client.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case err == nil:
			return pod, nil
		case apierrors.IsNotFound(err):
			return nil, fmt.Errorf("the Pod %s/%s does not exist; POD_NAMESPACE and POD_NAME must name the controller's own pod", namespace, name)
		case apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
			return nil, fmt.Errorf("cannot read the controller's own Pod %s/%s: %w", namespace, name, err)
		}
		slog.Warn("cannot reach the API server; trying again", "err", err)
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("cannot reach the API server: %w", err)
		case <-time.After(2 * time.Second):
		}
	}
}

// podMayBeDeleted is false only if the API server says that the controller's pod stays.
func (c *cluster) podMayBeDeleted(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	pod, err := c.client.Pods(c.pod.Namespace).Get(ctx, c.pod.Name, metav1.GetOptions{})
	return err != nil || pod.UID != c.pod.UID || pod.DeletionTimestamp != nil
}
