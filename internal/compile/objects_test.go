package compile_test

import (
	"cmp"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

type pairs = map[string]string

// keyOf reads NAME, which is in the namespace shop, or NAMESPACE/NAME.
func keyOf(kind store.Kind, path string) store.Key {
	if namespace, name, found := strings.Cut(path, "/"); found {
		return store.Key{Kind: kind, Namespace: namespace, Name: name}
	}
	return store.Key{Kind: kind, Namespace: "shop", Name: path}
}

func meta(kind store.Kind, path string) store.Metadata { return store.Metadata{Key: keyOf(kind, path)} }

// ingress is an Ingress in short; testdata/golden/README.md describes the fields.
type spec struct {
	Name           string
	Class          *string
	Annotations    pairs
	Hosts, Paths   []string
	DefaultBackend string
	TLS            []networkingv1.IngressTLS
}

func (i spec) object(created int) *store.Ingress {
	object := &store.Ingress{Annotated: store.Annotated{Metadata: meta(store.KindIngress, i.Name), Created: time.Unix(int64(created), 0), Annotations: withPrefix(i.Annotations)}}
	if class := cmp.Or(i.Class, new("nginx")); *class != "" {
		object.Spec.IngressClassName = class
	}
	if i.DefaultBackend != "" {
		object.Spec.DefaultBackend = new(backendOf(i.DefaultBackend))
	}
	if i.Hosts == nil {
		i.Hosts = []string{object.Name + ".test"}
	}
	if i.Paths == nil {
		i.Paths = []string{"Prefix / app"}
	}
	var http *networkingv1.HTTPIngressRuleValue
	for _, path := range i.Paths {
		words := strings.Split(path, " ")
		http = cmp.Or(http, &networkingv1.HTTPIngressRuleValue{})
		http.Paths = append(http.Paths, networkingv1.HTTPIngressPath{PathType: new(networkingv1.PathType(words[0])), Path: words[1], Backend: backendOf(words[2])})
	}
	for _, host := range i.Hosts {
		object.Spec.Rules = append(object.Spec.Rules, networkingv1.IngressRule{Host: host, IngressRuleValue: networkingv1.IngressRuleValue{HTTP: http}})
	}
	object.Spec.TLS = i.TLS
	return object
}

func withPrefix(annotations pairs) pairs {
	full := pairs{}
	for name, text := range annotations {
		if !strings.Contains(name, "/") {
			name = "nginx.ingress.kubernetes.io/" + name
		}
		full[name] = text
	}
	return full
}

// backendOf reads SERVICE or SERVICE:PORT.
func backendOf(text string) networkingv1.IngressBackend {
	name, written, _ := strings.Cut(text, ":")
	port := intstr.Parse(cmp.Or(written, "80"))
	return networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: name, Port: networkingv1.ServiceBackendPort{Name: port.StrVal, Number: port.IntVal}}}
}

func service(path string) *store.Service {
	return &store.Service{Metadata: meta(store.KindService, path), ClusterIP: "10.96.0.1", Ports: []store.ServicePort{{Port: 80, Target: intstr.FromInt32(8080)}}}
}

func slice(path, service string, endpoints ...store.Endpoint) *store.Slice {
	return &store.Slice{Metadata: meta(store.KindSlice, path), Service: service, Ports: []store.ServicePort{{Port: 8080}}, Endpoints: endpoints}
}

func data(kind store.Kind, path string, values pairs) *store.Data {
	version := model.Digest(slices.Concat(slices.Sorted(maps.Keys(values)), slices.Sorted(maps.Values(values)))...)
	return &store.Data{Metadata: meta(kind, path), Version: version, Loaded: version, Values: values}
}

const settingsPath = "ingress/genkan"

func class(name, controller string) *store.Class {
	return &store.Class{Metadata: store.Metadata{Key: store.Key{Kind: store.KindClass, Name: name}}, Controller: controller}
}

func ourClass() *store.Class { return class("nginx", "k8s.io/ingress-nginx") }

func defaultOptions() compile.Options {
	options := compile.Options{Scope: settings.DefaultOptions().Scope, ReservedPorts: []int{80, 443}, Zone: "near", GuessRegexes: true}
	options.ConfigMap = value.Ref{Namespace: "ingress", Name: "genkan"}
	return options
}

func signInBy(secret string) pairs {
	return pairs{"genkan.io/oidc-issuer": "https://login.test", "genkan.io/oidc-client-secret": secret, "genkan.io/claim-headers": "X-User=sub"}
}

// certificateFor returns the keys of a self-signed TLS Secret, which are the same on every call.
func certificateFor(hosts ...string) pairs {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: hosts[0]}, DNSNames: hosts, NotAfter: time.Unix(4e9, 0)}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		panic(err)
	}
	private, _ := x509.MarshalPKCS8PrivateKey(key)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	return pairs{"tls.crt": certificate, "ca.crt": certificate, "tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))}
}

// served is what NGINX and the users have been told: the sum of the deltas.
type served struct {
	Hosts        map[string]*model.Host
	Backends     map[string]*model.Backend
	Certificates map[string]*model.Certificate
	Global       *model.Global
	Config       *settings.Config
	Diagnostics  map[store.Key][]diagnostic.Diagnostic
	Statuses     map[store.Key]*gateway.Status
}

// cluster is a store with a compiler that follows it.
type cluster struct {
	*store.Store
	compiler *compile.Compiler
	gateways *gateway.FrontEnd
	served
}

// newCluster compiles the objects.
func newCluster(options compile.Options, objects ...store.Object) *cluster {
	c := emptyCluster(options)
	c.Apply(objects, nil)
	c.sync()
	return c
}

func emptyCluster(options compile.Options) *cluster {
	c := &cluster{Store: store.New(), gateways: gateway.New(), served: served{
		Hosts: map[string]*model.Host{}, Backends: map[string]*model.Backend{},
		Certificates: map[string]*model.Certificate{}, Diagnostics: map[store.Key][]diagnostic.Diagnostic{}, Statuses: map[store.Key]*gateway.Status{},
	}}
	c.compiler = compile.New(c.Store, options, ingress.New(), c.gateways)
	return c
}

// sync compiles what has changed, and adds the delta to what is served.
func (c *cluster) sync() *compile.Delta {
	delta := c.compiler.Update(c.TakeChanges())
	merge(c.Hosts, delta.Hosts)
	merge(c.Backends, delta.Backends)
	merge(c.Certificates, delta.Certificates)
	c.Global, c.Config = cmp.Or(delta.Global, c.Global), cmp.Or(delta.Config, c.Config)
	for key := range delta.Diagnosed {
		if c.Diagnostics[key] = c.compiler.Diagnostics(key); len(c.Diagnostics[key]) == 0 {
			delete(c.Diagnostics, key)
		}
	}
	for key := range delta.Touched {
		if c.Statuses[key] = c.gateways.Status(c.compiler, key); c.Statuses[key] == nil {
			delete(c.Statuses, key)
		}
	}
	return delta
}

func merge[T any](state, changes map[string]*T) {
	for name, changed := range changes {
		if state[name] = changed; changed == nil {
			delete(state, name)
		}
	}
}
