package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Home is the namespace of every Genkan's Pod, Lease and ConfigMap.
const Home = "ingress"

// APIServer is a real etcd and kube-apiserver, with no kubelet and no controllers.
type APIServer struct {
	client.Client // may do anything

	Environment *envtest.Environment // for further users, and the administrator's rest.Config
	Kubeconfig  string               // Genkan's, with the permissions of ingress-nginx's chart and no more

	shared            bool
	hasCRDs           atomic.Bool
	gatewayKubeconfig func() (string, error)
}

// Cluster returns the API server that all tests share, and starts it on first use.
func Cluster(t testing.TB) *APIServer {
	t.Helper()
	server, err := sharedAPIServer()
	Check(t, err)
	return server
}

var sharedAPIServer = sync.OnceValues(func() (*APIServer, error) {
	server, err := StartAPIServer()
	if err == nil {
		server.shared = true
	}
	return server, err
})

// StartAPIServer starts a further API server, for a test that does it harm. See [NewInGivenCluster].
func StartAPIServer() (*APIServer, error) {
	log.SetLogger(klog.Background())
	environment := &envtest.Environment{
		BinaryAssetsDirectory:    cmp.Or(os.Getenv("KUBEBUILDER_ASSETS"), filepath.Join(Root(), ".tools/kube/bin")),
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: 2 * time.Minute,
		ControlPlaneStopTimeout:  2 * time.Minute,
	}
	certificates, err := os.MkdirTemp("", "")
	if err != nil {
		return nil, err
	}
	environment.ControlPlane.GetAPIServer().CertDir = certificates // a given folder outlasts a restart
	environment.ControlPlane.GetAPIServer().Configure().
		Set("advertise-address", "10.99.0.3").Set("service-cluster-ip-range", "10.98.0.0/16")
	admin, err := environment.Start()
	if err != nil {
		return nil, fmt.Errorf("start the API server (run make test, or set KUBEBUILDER_ASSETS to a folder with etcd and kube-apiserver): %w", err)
	}
	admin.WarningHandlerWithContext = rest.NoWarnings{}
	server := &APIServer{Environment: environment}
	server.gatewayKubeconfig = sync.OnceValues(server.gatewayUser)
	if server.Client, err = client.New(admin, client.Options{}); err != nil {
		return nil, err
	}
	if server.Kubeconfig, err = server.AddUser("genkan"); err != nil {
		return nil, err
	}
	home := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Home}}
	return server, errors.Join(server.Create(context.Background(), home), server.GrantIngresses("genkan"))
}

// AddUser returns the path of a kubeconfig for a new user with no permissions.
func (s *APIServer) AddUser(name string) (string, error) {
	user, err := s.Environment.AddUser(envtest.User{Name: name}, nil)
	if err != nil {
		return "", err
	}
	content, err := user.KubeConfig()
	if err != nil {
		return "", err
	}
	path := filepath.Join(os.Getenv(scratchVariable), fmt.Sprint("kubeconfig-", serial.Add(1)))
	return path, os.WriteFile(path, content, 0o644)
}

// GrantIngresses gives a user the permissions of ingress-nginx's chart.
func (s *APIServer) GrantIngresses(user string) error {
	return errors.Join(
		s.Grant(user, "",
			Allow("", "list watch", "configmaps endpoints nodes pods secrets namespaces"),
			Allow("", "get", "nodes"),
			Allow("", "get list watch", "services"),
			Allow("", "create patch", "events"),
			Allow("networking.k8s.io", "get list watch", "ingresses ingressclasses"),
			Allow("networking.k8s.io", "update", "ingresses/status"),
			Allow("discovery.k8s.io", "get list watch", "endpointslices"),
			Allow("coordination.k8s.io", "list watch", "leases")),
		s.Grant(user, Home,
			Allow("", "get", "namespaces configmaps pods secrets endpoints"),
			Allow("coordination.k8s.io", "get update create", "leases")),
	)
}

// Allow is a rule; its verbs and resources are separated by spaces.
func Allow(group, verbs, resources string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Verbs: strings.Fields(verbs), Resources: strings.Fields(resources)}
}

// Grant gives a user the rules in a namespace, or everywhere if that is empty.
func (s *APIServer) Grant(user, namespace string, rules ...rbacv1.PolicyRule) error {
	ctx, name := context.Background(), fmt.Sprint(user, "-", serial.Add(1))
	role := rbacv1.RoleRef{Kind: "ClusterRole", Name: name}
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	meta := metav1.ObjectMeta{Name: name, Namespace: namespace}
	var binding client.Object = &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}
	if namespace == "" {
		binding = &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}
	}
	return errors.Join(s.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}), s.Create(ctx, binding))
}

// clusterStore remembers what one test made, so that later tests do not pay for it.
type clusterStore struct {
	*APIServer

	mu   sync.Mutex
	made []client.Object
}

func (s *clusterStore) addNamespace(name string) error {
	return client.IgnoreAlreadyExists(s.Create(context.Background(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

// hasGivenAway reports whether a cluster IP belongs to another Service than this one.
func (s *clusterStore) hasGivenAway(address netip.Addr, namespace, service string) bool {
	var given networkingv1.IPAddress
	err := s.Get(context.Background(), client.ObjectKey{Name: address.String()}, &given)
	return err == nil && (given.Spec.ParentRef.Namespace != namespace || given.Spec.ParentRef.Name != service)
}

func (s *clusterStore) put(object client.Object) error {
	ctx := context.Background()
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current, _ := object.DeepCopyObject().(client.Object)
		if err := s.Get(ctx, client.ObjectKeyFromObject(object), current); apierrors.IsNotFound(err) {
			s.mu.Lock()
			s.made = append(s.made, current)
			s.mu.Unlock()
			return s.Create(ctx, object)
		} else if err != nil {
			return err
		}
		object.SetResourceVersion(current.GetResourceVersion())
		return s.Update(ctx, object)
	})
}

func (s *clusterStore) create(objects []client.Object) error {
	s.mu.Lock()
	s.made = append(s.made, objects...)
	s.mu.Unlock()
	var group errgroup.Group
	group.SetLimit(16)
	for _, object := range objects {
		group.Go(func() error { return s.Create(context.Background(), object) })
	}
	return group.Wait()
}

func (s *clusterStore) remove(object client.Object) error {
	return client.IgnoreNotFound(s.Delete(context.Background(), object))
}

func (s *clusterStore) removeAll() {
	for _, object := range s.made {
		_ = s.remove(object) // what stays only costs time
	}
}

// addPod makes what a kubelet would have: the Genkan's running Pod, on a Node of its own.
func (s *clusterStore) addPod(g *Genkan) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: g.PodName}}
	node.Status.Addresses = []corev1.NodeAddress{
		{Type: corev1.NodeInternalIP, Address: g.NodeInternalIP}, {Type: corev1.NodeExternalIP, Address: g.NodeExternalIP},
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: Home, Name: g.PodName, Labels: Map{"app.kubernetes.io/instance": g.Class}},
		Spec: corev1.PodSpec{
			NodeName: node.Name, TerminationGracePeriodSeconds: new(int64(0)),
			Containers: []corev1.Container{{Name: "controller", Image: "genkan"}},
		},
	}
	if err := errors.Join(s.put(node), s.put(pod)); err != nil {
		return err
	}
	pod.Status.Phase, pod.Status.PodIP = corev1.PodRunning, g.NodeInternalIP
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return s.Status().Update(context.Background(), pod)
}
