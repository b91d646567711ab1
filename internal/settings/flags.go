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

	"github.com/genkan-ingress/genkan/internal/model"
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

// Scope holds the flags that affect how objects are compiled; `genkan check` takes these flags too.
type Scope struct {
	ControllerClass          string    `flag:"controller-class" default:"k8s.io/ingress-nginx" help:"Serve the Ingresses whose IngressClass has this spec.controller."`
	IngressClass             string    `flag:"ingress-class" default:"nginx" help:"Serve the Ingresses whose kubernetes.io/ingress.class annotation has this value."`
	IngressClassByName       bool      `flag:"ingress-class-by-name" help:"Also serve the IngressClass named by --ingress-class, whatever its spec.controller is."`
	WatchIngressWithoutClass bool      `flag:"watch-ingress-without-class" help:"Also serve Ingresses that name no class."`
	WatchNamespace           string    `flag:"watch-namespace" help:"Serve only the Ingresses of this namespace."`
	WatchNamespaceSelector   string    `flag:"watch-namespace-selector" help:"Serve only the namespaces that match this label selector, such as team=shop."`
	AnnotationsPrefix        string    `flag:"annotations-prefix" default:"nginx.ingress.kubernetes.io" help:"The prefix of the ingress-nginx annotations that Genkan reads."`
	ConfigMap                value.Ref `flag:"configmap" help:"The ConfigMap with the controller's settings."`
	TCPServices              value.Ref `flag:"tcp-services-configmap" help:"The ConfigMap that maps TCP ports to Services."`
	UDPServices              value.Ref `flag:"udp-services-configmap" help:"The ConfigMap that maps UDP ports to Services."`
	DefaultBackendService    value.Ref `flag:"default-backend-service" help:"The Service for requests that match no path."`
	DefaultSSLCertificate    value.Ref `flag:"default-ssl-certificate" help:"The TLS Secret for hosts that have no certificate of their own."`
	DisableCatchAll          bool      `flag:"disable-catch-all" help:"Refuse Ingresses that have a spec.defaultBackend."`
	DisableExternalName      bool      `flag:"disable-svc-external-name" help:"Refuse to proxy to Services of type ExternalName."`
	EnableSSLPassthrough     bool      `flag:"enable-ssl-passthrough" help:"Honour the ssl-passthrough annotation. The TLS connections of all other hosts then pass through one more socket inside NGINX."`
	TopologyAwareRouting     bool      `flag:"enable-topology-aware-routing" help:"Prefer endpoints in the controller pod's zone, for Services that ask for topology-aware routing."`
	EnableHTTP3              bool      `flag:"enable-http3" own:"true" help:"Also serve HTTP/3, on the UDP port with the number of --https-port, and advertise it with Alt-Svc. Needs NGINX 1.26, as in the image."`

	GatewayController string      `flag:"gateway-controller-name" own:"true" default:"genkan.io/gateway" help:"Serve the Gateways whose GatewayClass has this spec.controllerName."`
	GatewayPorts      model.Pools `flag:"gateway-ports" own:"true" default:"20000-20999" help:"The ports that NGINX opens for Gateways with an address of their own, once a GatewayClass asks for that. HTTP, HTTPS, TLS, TCP and UDP each get a fifth."`
}

// Sources says where to find the objects.
type Sources struct {
	Kubeconfig           string `flag:"kubeconfig" help:"The kubeconfig file to use when the controller runs outside the cluster."`
	APIServerHost        string `flag:"apiserver-host" help:"The URL of the Kubernetes API server."`
	CertificateAuthority string `flag:"certificate-authority" help:"The file with the CA certificate that verifies --apiserver-host."`
	Manifests            string `flag:"manifests" own:"true" help:"Serve the manifests in this folder, with no cluster. Edits apply while Genkan runs."`
	EnableGatewayAPI     bool   `flag:"enable-gateway-api" own:"true" help:"Also serve Gateway API: Gateways and their routes. With --manifests this is always on."`
	DisableSyncEvents    bool   `flag:"disable-sync-events" help:"Do not create a Sync Event each time that an Ingress is applied."`
}

// Serving says how to run NGINX.
type Serving struct {
	HTTPPort           int     `flag:"http-port" default:"80" help:"The port on which NGINX serves HTTP."`
	HTTPSPort          int     `flag:"https-port" default:"443" help:"The port on which NGINX serves HTTPS."`
	NGINX              string  `flag:"nginx" own:"true" help:"The NGINX binary. By default, nginx from PATH or /usr/sbin."`
	Template           string  `flag:"template" own:"true" help:"Your own template for nginx.conf, in place of the one that genkan template prints. Edits apply while Genkan runs."`
	RuntimeDir         string  `flag:"runtime-dir" own:"true" help:"The folder for nginx.conf and control.sock. By default, genkan-UID in the temporary folder."`
	SyncRateLimit      float64 `flag:"sync-rate-limit" default:"0.3" help:"The most reloads a second that Ingresses may cause, after a burst of ten. Changes that need no reload never wait."`
	SSLChainCompletion bool    `flag:"enable-ssl-chain-completion" help:"Download, in the background, the intermediate certificates that a TLS Secret lacks."`
}

// Status says what to write into Ingresses.
type Status struct {
	UpdateStatus           bool          `flag:"update-status" default:"true" help:"Write the controller's address into each Ingress's status, and the statuses of Gateway API."`
	PublishService         value.Ref     `flag:"publish-service" help:"Write this Service's address into each Ingress's status."`
	PublishStatusAddress   string        `flag:"publish-status-address" help:"Write these addresses or host names, separated by commas, into each Ingress's status."`
	ReportNodeInternalIP   bool          `flag:"report-node-internal-ip-address" help:"Write the nodes' internal addresses into Ingress status, not their external ones. Applies only without --publish-service and --publish-status-address."`
	StatusUpdateInterval   int           `flag:"status-update-interval" default:"60" help:"Seconds between checks of the addresses that go into Ingress status."`
	UpdateStatusOnShutdown bool          `flag:"update-status-on-shutdown" help:"Clear the addresses in Ingress status when the last replica stops. Off by default, unlike in ingress-nginx, because external-dns would delete the DNS records."`
	ElectionID             string        `flag:"election-id" default:"ingress-controller-leader" help:"The name of the Lease that elects the leader, which is the replica that writes Ingress status."`
	ElectionTTL            time.Duration `flag:"election-ttl" default:"30s" help:"How long the leader keeps its Lease without renewing it."`
	DisableLeaderElection  bool          `flag:"disable-leader-election" help:"Write Ingress status without electing a leader. Use this only with a single replica."`
}

// Health is about probes, debugging and stopping.
type Health struct {
	HealthzHost             string `flag:"healthz-host" help:"The IP address on which to serve health checks and metrics. By default, all addresses."`
	HealthzPort             int    `flag:"healthz-port" default:"10254" help:"The port for health checks and metrics."`
	HealthCheckPath         string `flag:"health-check-path" default:"/healthz" help:"The URL path of the health check, on --healthz-port and on NGINX's default host."`
	HealthCheckTimeout      int    `flag:"health-check-timeout" default:"10" help:"Seconds that a health check waits for NGINX to answer."`
	StatusPort              int    `flag:"status-port" default:"10246" help:"The loopback port of the status page; 0 turns it off."`
	Profiling               bool   `flag:"profiling" default:"true" help:"Serve Go's profiler at /debug/pprof/ on --profiler-port."`
	ProfilerAddress         string `flag:"profiler-address" default:"127.0.0.1" help:"The IP address on which Go's profiler listens. The profiler asks for no password."`
	ProfilerPort            int    `flag:"profiler-port" default:"10245" help:"The port on which Go's profiler listens."`
	ShutdownGracePeriod     int    `flag:"shutdown-grace-period" help:"Seconds to keep accepting connections after SIGTERM."`
	PostShutdownGracePeriod int    `flag:"post-shutdown-grace-period" default:"10" help:"Seconds to keep running after NGINX has stopped, so that Prometheus can scrape once more."`
}

// Metrics shapes the Prometheus metrics.
type Metrics struct {
	EnableMetrics           bool      `flag:"enable-metrics" help:"Serve Prometheus metrics about requests, NGINX and the controller at /metrics on --healthz-port."`
	MetricsPerHost          bool      `flag:"metrics-per-host" default:"true" help:"Give the request metrics a host label."`
	MetricsPerUndefinedHost bool      `flag:"metrics-per-undefined-host" help:"In the request metrics, use the host that the client asked for even if no Ingress names it."`
	ReportStatusClasses     bool      `flag:"report-status-classes" help:"In the request metrics, set the status label to a class such as 2xx, not to the exact code."`
	ExcludeSocketMetrics    []string  `flag:"exclude-socket-metrics" help:"The names of request metrics to leave out, such as response_size."`
	TimeBuckets             []float64 `flag:"time-buckets" default:"0.005,0.01,0.025,0.05,0.1,0.25,0.5,1,2.5,5,10" help:"The histogram buckets of the request metrics that measure durations, in seconds."`
	LengthBuckets           []float64 `flag:"length-buckets" default:"10,20,30,40,50,60,70,80,90,100" help:"The histogram buckets of the metrics request_size and response_size, in bytes."`
	SizeBuckets             []float64 `flag:"size-buckets" default:"10,100,1000,10000,100000,1000000,10000000" help:"The histogram buckets of the metric bytes_sent, in bytes."`
	BucketFactor            float64   `flag:"bucket-factor" help:"A value above 1 adds native histograms to the request metrics, with buckets that grow by at most this factor."`
	MaxBuckets              int       `flag:"max-buckets" default:"100" help:"The most buckets of a native histogram. A histogram that needs more halves its resolution."`
	MaxMetricSeries         int       `flag:"max-metric-series" own:"true" default:"5000" help:"The most label combinations in the request metrics. Further requests are counted under fewer labels."`
}

// Webhook switches admission on.
type Webhook struct {
	ValidatingWebhook            string `flag:"validating-webhook" help:"The address on which to serve the admission webhook, such as :8443."`
	ValidatingWebhookCertificate string `flag:"validating-webhook-certificate" help:"The file with the admission webhook's TLS certificate."`
	ValidatingWebhookKey         string `flag:"validating-webhook-key" help:"The file with the admission webhook's TLS private key."`
}

// GeoIP says where MaxMind's databases come from.
type GeoIP struct {
	GeoIPDir              string        `flag:"geoip-dir" own:"true" default:"/etc/ingress-controller/geoip" help:"The folder with the GeoIP2 databases. Downloads are saved there too, unless the folder is read-only."`
	MaxmindEditionIDs     []string      `flag:"maxmind-edition-ids" default:"GeoLite2-City,GeoLite2-ASN" help:"The MaxMind GeoIP2 databases to use."`
	MaxmindLicenseKey     string        `flag:"maxmind-license-key" help:"The license key with which to download the GeoIP2 databases from MaxMind at startup."`
	MaxmindMirror         string        `flag:"maxmind-mirror" help:"The URL of a mirror of the GeoIP2 databases. Genkan downloads URL/EDITION.tar.gz, and does not contact MaxMind."`
	MaxmindRetriesCount   int           `flag:"maxmind-retries-count" default:"1" help:"The number of attempts to download a GeoIP2 database at startup. More than one needs --maxmind-retries-timeout."`
	MaxmindRetriesTimeout time.Duration `flag:"maxmind-retries-timeout" help:"The pause after the first failed download of a GeoIP2 database; each further pause is 1.5 times as long. With 0s, startup makes one attempt."`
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
		case *model.Pools:
			_ = (*poolsFlag)(field).Set(d.Default)
			flags.Var((*poolsFlag)(field), d.Name, d.Help)
		default:
			panic("no parser for the type of --" + d.Name)
		}
	}
}

// optionalRefs are the flags that ingress-nginx ignores when they name no object, so running pods
// have such values. It ignores --configmap too, but that ConfigMap may protect every route.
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

// Idle lists the flags that were given and have no effect, each with the reason as its Help.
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

// defaultUnlessPositive replaces a value of 0 or less by the default. It is not an error, because ingress-nginx starts with such a value.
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
