package settings

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/genkan-ingress/genkan/internal/value"
)

// Options is the command line. Its tags are flag, default and help.
type Options struct {
	Scope   `group:"What to serve"`
	Sources `group:"Where objects come from"`
	Serving `group:"NGINX"`
	Status  `group:"Ingress status"`
	Health  `group:"Health and shutdown"`
	Metrics `group:"Metrics"`
	Webhook `group:"The admission webhook"`
	GeoIP   `group:"GeoIP2"`
	Split   `group:"Two containers"`
}

// Scope decides what the compiler makes of the objects; `genkan check` takes these flags too.
type Scope struct {
	ControllerClass          string    `flag:"controller-class" default:"k8s.io/ingress-nginx" help:"Serve the IngressClasses with this spec.controller."`
	IngressClass             string    `flag:"ingress-class" default:"nginx" help:"Serve Ingresses with this kubernetes.io/ingress.class annotation."`
	IngressClassByName       bool      `flag:"ingress-class-by-name" help:"Also serve the IngressClass that --ingress-class names, whatever its controller."`
	WatchIngressWithoutClass bool      `flag:"watch-ingress-without-class" help:"Also serve Ingresses with no class."`
	WatchNamespace           string    `flag:"watch-namespace" help:"Serve this namespace only."`
	WatchNamespaceSelector   string    `flag:"watch-namespace-selector" help:"Serve the namespaces with these labels only."`
	AnnotationsPrefix        string    `flag:"annotations-prefix" default:"nginx.ingress.kubernetes.io" help:"The prefix of annotations."`
	ConfigMap                value.Ref `flag:"configmap" help:"The ConfigMap with the settings."`
	TCPServices              value.Ref `flag:"tcp-services-configmap" help:"A ConfigMap of TCP ports and their Services."`
	UDPServices              value.Ref `flag:"udp-services-configmap" help:"A ConfigMap of UDP ports and their Services."`
	DefaultBackendService    value.Ref `flag:"default-backend-service" help:"The Service for requests that match no path."`
	DefaultSSLCertificate    value.Ref `flag:"default-ssl-certificate" help:"The Secret with the certificate for hosts that have none."`
	DisableCatchAll          bool      `flag:"disable-catch-all" help:"Refuse Ingresses with a spec.defaultBackend."`
	DisableExternalName      bool      `flag:"disable-svc-external-name" help:"Refuse Services of type ExternalName."`
	EnableSSLPassthrough     bool      `flag:"enable-ssl-passthrough" help:"Honour the ssl-passthrough annotation. Every TLS connection then takes one more hop."`
	TopologyAwareRouting     bool      `flag:"enable-topology-aware-routing" help:"Prefer endpoints in the pod's zone, for Services that ask for it."`
}

// Sources says where to find the objects.
type Sources struct {
	Kubeconfig           string `flag:"kubeconfig" help:"A kubeconfig file, for use outside a cluster."`
	APIServerHost        string `flag:"apiserver-host" help:"The API server's URL."`
	CertificateAuthority string `flag:"certificate-authority" help:"A file with the CA of --apiserver-host."`
	Manifests            string `flag:"manifests" own:"true" help:"Serve this watched folder of manifests, with no cluster."`
	DisableSyncEvents    bool   `flag:"disable-sync-events" help:"Raise no Sync Event when an Ingress is applied."`
}

// Serving says how to run NGINX.
type Serving struct {
	HTTPPort           int     `flag:"http-port" default:"80" help:"The port for HTTP."`
	HTTPSPort          int     `flag:"https-port" default:"443" help:"The port for HTTPS."`
	NGINX              string  `flag:"nginx" own:"true" help:"The NGINX program, if not nginx from PATH or /usr/sbin."`
	Template           string  `flag:"template" own:"true" help:"A watched file to use in place of the built-in nginx.tmpl."`
	RuntimeDir         string  `flag:"runtime-dir" own:"true" help:"The folder for nginx.conf and control.sock, if not genkan-UID in the temp folder."`
	SyncRateLimit      float64 `flag:"sync-rate-limit" default:"0.3" help:"The most reloads a second, after a burst of ten. Changes that need none never wait."`
	SSLChainCompletion bool    `flag:"enable-ssl-chain-completion" help:"Fetch, in the background, the intermediate certificates that a Secret lacks."`
}

// Status says what to write into Ingresses.
type Status struct {
	UpdateStatus           bool          `flag:"update-status" default:"true" help:"Write the controller's address into each Ingress's status."`
	PublishService         value.Ref     `flag:"publish-service" help:"Use this Service's address."`
	PublishStatusAddress   string        `flag:"publish-status-address" help:"Use these addresses or names, separated by commas."`
	ReportNodeInternalIP   bool          `flag:"report-node-internal-ip-address" help:"With neither, use the nodes' internal addresses rather than their external ones."`
	StatusUpdateInterval   int           `flag:"status-update-interval" default:"60" help:"Seconds between looks at the nodes' addresses."`
	UpdateStatusOnShutdown bool          `flag:"update-status-on-shutdown" help:"Clear the addresses when the last replica stops. It is off, unlike in ingress-nginx, because external-dns would delete the records."`
	ElectionID             string        `flag:"election-id" default:"ingress-controller-leader" help:"The Lease that decides who writes."`
	ElectionTTL            time.Duration `flag:"election-ttl" default:"30s" help:"How long a silent leader keeps it."`
	DisableLeaderElection  bool          `flag:"disable-leader-election" help:"Write with no election, for a single replica."`
}

// Health is about probes, debugging and stopping.
type Health struct {
	HealthzHost             string `flag:"healthz-host" help:"The address for health checks and metrics, if not all."`
	HealthzPort             int    `flag:"healthz-port" default:"10254" help:"The port for health checks and metrics."`
	HealthCheckPath         string `flag:"health-check-path" default:"/healthz" help:"The path of the readiness check, there and on the default host."`
	HealthCheckTimeout      int    `flag:"health-check-timeout" default:"10" help:"Seconds for NGINX to answer a check."`
	StatusPort              int    `flag:"status-port" default:"10246" help:"The loopback port of the status page; 0 turns it off."`
	Profiling               bool   `flag:"profiling" default:"true" help:"Serve Go's profiler at /debug/pprof/."`
	ProfilerAddress         string `flag:"profiler-address" default:"127.0.0.1" help:"The IP address of the profiler, which asks for no password."`
	ProfilerPort            int    `flag:"profiler-port" default:"10245" help:"The port of the profiler."`
	ShutdownGracePeriod     int    `flag:"shutdown-grace-period" help:"Seconds to keep accepting connections after SIGTERM."`
	PostShutdownGracePeriod int    `flag:"post-shutdown-grace-period" default:"10" help:"Seconds to wait after NGINX has stopped, for a last scrape."`
}

// Metrics shapes the Prometheus metrics.
type Metrics struct {
	EnableMetrics           bool      `flag:"enable-metrics" help:"Count requests."`
	MetricsPerHost          bool      `flag:"metrics-per-host" default:"true" help:"Label them by host."`
	MetricsPerUndefinedHost bool      `flag:"metrics-per-undefined-host" help:"Also label them by hosts that no Ingress names."`
	ReportStatusClasses     bool      `flag:"report-status-classes" help:"Label them 2xx, 3xx and so on, rather than by status."`
	ExcludeSocketMetrics    []string  `flag:"exclude-socket-metrics" help:"Request metrics to leave out, by name."`
	TimeBuckets             []float64 `flag:"time-buckets" default:"0.005,0.01,0.025,0.05,0.1,0.25,0.5,1,2.5,5,10" help:"The buckets of durations, in seconds."`
	LengthBuckets           []float64 `flag:"length-buckets" default:"10,20,30,40,50,60,70,80,90,100" help:"The buckets of request and response sizes."`
	SizeBuckets             []float64 `flag:"size-buckets" default:"10,100,1000,10000,100000,1000000,10000000" help:"The buckets of bytes sent."`
	BucketFactor            float64   `flag:"bucket-factor" help:"Above 1, the growth between buckets of native histograms."`
	MaxBuckets              int       `flag:"max-buckets" default:"100" help:"The most buckets of a native histogram."`
	MaxMetricSeries         int       `flag:"max-metric-series" own:"true" default:"5000" help:"The most sets of labels of the request metrics. Past it, requests are counted under fewer labels."`
}

// Webhook switches admission on.
type Webhook struct {
	ValidatingWebhook            string `flag:"validating-webhook" help:"The address to serve it on, such as :8443."`
	ValidatingWebhookCertificate string `flag:"validating-webhook-certificate" help:"The file with its certificate."`
	ValidatingWebhookKey         string `flag:"validating-webhook-key" help:"The file with its key."`
}

// GeoIP says where MaxMind's databases come from.
type GeoIP struct {
	GeoIPDir              string        `flag:"geoip-dir" own:"true" default:"/etc/ingress-controller/geoip" help:"The folder with the databases. Downloads go there too, unless it is read-only."`
	MaxmindEditionIDs     []string      `flag:"maxmind-edition-ids" default:"GeoLite2-City,GeoLite2-ASN" help:"The databases to use."`
	MaxmindLicenseKey     string        `flag:"maxmind-license-key" help:"Download them from MaxMind at the start, with this key."`
	MaxmindMirror         string        `flag:"maxmind-mirror" help:"Download them from URL/EDITION.tar.gz instead."`
	MaxmindRetriesCount   int           `flag:"maxmind-retries-count" default:"1" help:"Attempts at a download."`
	MaxmindRetriesTimeout time.Duration `flag:"maxmind-retries-timeout" help:"The pause after the first attempt, which then grows by half; with 0s there is only one."`
}

// Split runs Genkan as two processes, so that the one beside NGINX needs no credentials.
type Split struct {
	Role          string `flag:"role" own:"true" default:"all" help:"What this process does: proxy runs NGINX, watcher reads the cluster and sends the routes to the proxy, and all does both."`
	WatcherSocket string `flag:"watcher-socket" own:"true" help:"The path of the Unix socket on which --role=watcher listens, and to which --role=proxy connects."`
}

// The values of --role.
const (
	RoleAll     = "all"
	RoleProxy   = "proxy"
	RoleWatcher = "watcher"
)

// maxSocketPath is the longest path of a Unix socket that Linux takes.
const maxSocketPath = 107

// Flags lists every flag of the controller, in the order of declaration.
var Flags = sync.OnceValue(func() []Declaration { return declare(reflect.TypeFor[Options](), "flag", inertFlags) })

// DefaultOptions returns the options of an empty command line.
func DefaultOptions() *Options {
	options := &Options{}
	options.Bind(pflag.NewFlagSet("", pflag.ContinueOnError))
	return options
}

// Bind sets the defaults and adds every flag to the set.
func (o *Options) Bind(flags *pflag.FlagSet) {
	bind(flags, reflect.ValueOf(o).Elem(), Flags())
}

// Bind sets the defaults and adds the scope's flags to the set.
func (s *Scope) Bind(flags *pflag.FlagSet) {
	bind(flags, reflect.ValueOf(s).Elem(), declare(reflect.TypeFor[Scope](), "flag", nil))
}

func bind(flags *pflag.FlagSet, table reflect.Value, declarations []Declaration) {
	for _, d := range declarations {
		if d.State != Works {
			if strings.Contains("deep-inspect enable-annotation-validation disable-full-test", d.Name) {
				flags.Bool(d.Name, false, d.Help)
			} else {
				flags.String(d.Name, "", d.Help)
			}
			flags.Lookup(d.Name).Hidden = true
			continue
		}
		number, _ := strconv.ParseFloat(d.Default, 64)
		switch field := table.FieldByIndex(d.index).Addr().Interface().(type) {
		case *bool:
			flags.BoolVar(field, d.Name, d.Default == "true", d.Help)
		case *int:
			flags.IntVar(field, d.Name, int(number), d.Help)
		case *float64:
			flags.Float64Var(field, d.Name, number, d.Help)
		case *string:
			flags.StringVar(field, d.Name, d.Default, d.Help)
		case *[]string:
			flags.StringSliceVar(field, d.Name, value.List(d.Default), d.Help)
		case *[]float64:
			buckets, _ := value.Each(value.List(d.Default), func(s string) (float64, error) { return strconv.ParseFloat(s, 64) })
			flags.Float64SliceVar(field, d.Name, buckets, d.Help)
			flags.Lookup(d.Name).DefValue = d.Default
		case *time.Duration:
			duration, _ := time.ParseDuration(cmp.Or(d.Default, "0s"))
			flags.DurationVar(field, d.Name, duration, d.Help)
		case *value.Ref:
			flags.Var(&refFlag{ref: field, optional: slices.Contains(optionalRefs, d.Name)}, d.Name, d.Help)
		default:
			panic("no parser for the type of --" + d.Name)
		}
	}
}

// optionalRefs are the flags that ingress-nginx ignores when they name no object, so running pods
// have such values. It ignores --configmap too, but that one may hold the guards of every route.
var optionalRefs = []string{"default-ssl-certificate", "tcp-services-configmap", "udp-services-configmap"}

type refFlag struct {
	ref      *value.Ref
	optional bool
	text     string
	// ignored says what is wrong with the text of an optional flag.
	ignored error
}

func (r *refFlag) String() string { return r.text }
func (r *refFlag) Type() string   { return "namespace/name" }

func (r *refFlag) Set(text string) error {
	ref, err := value.ParseFullRef(text)
	if text == "" {
		err = nil
	}
	if err != nil && !r.optional {
		return fmt.Errorf("it %w", err)
	}
	*r.ref, r.text, r.ignored = ref, text, err
	return nil
}

// Idle lists the flags that were given and do nothing, each with the reason as its Help.
func Idle(flags *pflag.FlagSet) (idle []Declaration) {
	for _, d := range Flags() {
		if !flags.Changed(d.Name) {
			continue
		}
		if ref, ok := flags.Lookup(d.Name).Value.(*refFlag); ok && ref.ignored != nil {
			d.State, d.Help = Unsupported, value.Explain(ref.text, ref.ignored)+"."
		}
		if d.State != Works {
			idle = append(idle, d)
		}
	}
	return idle
}

// defaultUnlessPositive replaces a value that ingress-nginx starts with too, though it cannot use it.
func defaultUnlessPositive[T int | float64 | time.Duration](name string, given *T, standard T) {
	if *given <= 0 {
		slog.Warn(fmt.Sprintf("--%s=%v has no effect, as it is not above 0. The default, %v, applies.", name, *given, standard))
		*given = standard
	}
}

// Validate finds flags that are wrong or that contradict each other. It gives periods and rates of 0 or less their defaults.
func (o *Options) Validate() error {
	defaults := DefaultOptions()
	defaultUnlessPositive("health-check-timeout", &o.HealthCheckTimeout, defaults.HealthCheckTimeout)
	defaultUnlessPositive("status-update-interval", &o.StatusUpdateInterval, defaults.StatusUpdateInterval)
	defaultUnlessPositive("election-ttl", &o.ElectionTTL, defaults.ElectionTTL)
	defaultUnlessPositive("sync-rate-limit", &o.SyncRateLimit, defaults.SyncRateLimit)
	o.ProfilerAddress = cmp.Or(o.ProfilerAddress, defaults.ProfilerAddress)

	var problems []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	for name, port := range map[string]int{"http-port": o.HTTPPort, "https-port": o.HTTPSPort, "healthz-port": o.HealthzPort} {
		require(port > 0 && port < 65536, "--%s=%d is not a port from 1 to 65535", name, port)
	}
	for name, port := range map[string]int{"status-port": o.StatusPort, "profiler-port": o.ProfilerPort} {
		require(port >= 0 && port < 65536, "--%s=%d is not a port from 0 to 65535", name, port)
	}
	for name, seconds := range map[string]int{"shutdown-grace-period": o.ShutdownGracePeriod, "post-shutdown-grace-period": o.PostShutdownGracePeriod} {
		require(seconds >= 0, "--%s must not be negative", name)
	}
	mirror, mirrorErr := url.Parse(o.MaxmindMirror)
	require(o.MaxmindMirror == "" || mirrorErr == nil && (mirror.Scheme == "http" || mirror.Scheme == "https"),
		"--maxmind-mirror is not a URL such as http://geoip.local/databases")
	_, selectorErr := labels.Parse(o.WatchNamespaceSelector)
	require(selectorErr == nil, "--watch-namespace-selector is not a label selector such as team=shop: %v", selectorErr)
	require(o.HTTPPort != o.HTTPSPort, "--http-port and --https-port must differ")
	require(o.WatchNamespace == "" || o.WatchNamespaceSelector == "", "give --watch-namespace or --watch-namespace-selector, not both")
	require(o.PublishService.Name == "" || o.PublishStatusAddress == "", "give --publish-service or --publish-status-address, not both")
	require(o.Manifests == "" || o.Kubeconfig == "" && o.APIServerHost == "", "--manifests serves a folder in place of a cluster; drop --kubeconfig and --apiserver-host")
	require(o.ValidatingWebhook == "" || o.ValidatingWebhookCertificate != "" && o.ValidatingWebhookKey != "",
		"--validating-webhook needs --validating-webhook-certificate and --validating-webhook-key")
	require(strings.HasPrefix(o.HealthCheckPath, "/"), "--health-check-path must start with a slash")
	require(net.ParseIP(o.ProfilerAddress) != nil, "--profiler-address=%s is not an IP address such as 127.0.0.1", o.ProfilerAddress)
	require(o.ElectionTTL >= time.Second, "--election-ttl must be at least 1s")
	require(o.MetricsPerHost || !o.MetricsPerUndefinedHost, "--metrics-per-undefined-host needs --metrics-per-host")
	split := o.Role == RoleProxy || o.Role == RoleWatcher
	require(split || o.Role == RoleAll, "--role=%s is not a role; write all, proxy or watcher", o.Role)
	require(!split || o.WatcherSocket != "", "--role=%s needs --watcher-socket, with the same path for the proxy and the watcher", o.Role)
	require(o.Role != RoleAll || o.WatcherSocket == "", "--watcher-socket has no use in one process; drop it, or add --role=proxy or --role=watcher")
	require(len(o.WatcherSocket) <= maxSocketPath, "--watcher-socket is too long for a Unix socket; choose a path of at most %d bytes", maxSocketPath)
	return errors.Join(problems...)
}
