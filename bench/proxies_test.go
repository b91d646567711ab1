//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const (
	backendIP, otherBackendIP = "10.99.0.10", "10.99.0.11"
	backendPort               = 9100
	answerSize                = 1024
)

// proxy is a running program with all its processes.
type proxy struct {
	name   string
	port   int
	leader int // of its session
	// watcher leads a second session, if Genkan runs as two processes.
	watcher int
	// log returns the access log.
	log  func() string
	stop func()
}

// pids lists the processes of a session, or with 0 all that the run has started.
func pids(session int) (found []int) {
	all, _ := procfs.AllProcs()
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && (session == 0 || stat.Session == session) {
			found = append(found, process.PID)
		}
	}
	return found
}

func (p *proxy) usage() harness.Usage {
	all := pids(p.leader)
	if p.watcher != 0 {
		all = append(all, pids(p.watcher)...)
	}
	return harness.UsageOf(all...)
}

// awaitIdle waits until the proxy has nothing left to do, or until it is plain that it always will.
func (p *proxy) awaitIdle() {
	const pause, mostPauses = 100 * time.Millisecond, 100
	for i, last := 0, -1.0; i < mostPauses; i++ {
		now := p.usage().CPUSeconds
		if now == last {
			return
		}
		last = now
		time.Sleep(pause)
	}
}

func launch(t *testing.T, name string, port int, dir string, cmd *exec.Cmd) *proxy {
	path := filepath.Join(dir, "stdout")
	stdout, err := os.Create(path)
	harness.Check(t, err)
	defer stdout.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdout, os.Stderr, &syscall.SysProcAttr{Setsid: true}
	harness.Check(t, cmd.Start())
	return &proxy{
		name: name, port: port, leader: cmd.Process.Pid,
		log: func() string {
			text, err := os.ReadFile(path)
			harness.Check(t, err)
			return string(text)
		},
		stop: func() {
			harness.Check(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL))
			_ = cmd.Wait() // it was killed
		},
	}
}

func nginxBinary() string { return cmp.Or(os.Getenv("GENKAN_NGINX"), "nginx") }

func launchNGINX(t *testing.T, name string, port int, http string) *proxy {
	dir := harness.TempDir(t)
	conf := "daemon off; pid nginx.pid; events { worker_connections 4096; multi_accept on; }\nhttp {\n"
	for _, module := range []string{"client_body", "proxy", "fastcgi", "scgi", "uwsgi"} {
		conf += fmt.Sprintf("%[1]s_temp_path %[1]s;\n", module)
	}
	harness.Check(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(conf+http+"}\n"), 0o644))
	return launch(t, name, port, dir, exec.Command(nginxBinary(), "-p", dir, "-e", "stderr", "-c", "nginx.conf"))
}

// startBackend starts every pod: one NGINX, which says at which address it was reached.
func startBackend(t *testing.T) {
	backend := launchNGINX(t, "the backend", backendPort, fmt.Sprintf(`
access_log off;
keepalive_requests 1000000;
server { listen %d; add_header %s $server_addr; return 200 %s; }
`, backendPort, podHeader, strings.Repeat("x", answerSize)))
	t.Cleanup(backend.stop)
	backend.await(t, newRequest("any", "/"), harness.ProxyIP)
}

// launchPlain starts an NGINX with one fixed route and no Lua, which sends the headers and writes
// the log that Genkan does.
func launchPlain(t *testing.T) *proxy {
	port := harness.FreePort()
	return launchNGINX(t, "Plain NGINX", port, fmt.Sprintf(`
log_format usual '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent" '
    '$request_length $request_time [app] [] $upstream_addr $upstream_response_length $upstream_response_time $upstream_status $request_id';
access_log /dev/stdout usual buffer=64k flush=1s;
upstream app { server %s:%d; keepalive 320; keepalive_requests 10000; }
server {
    listen %d;
    location / {
        proxy_http_version 1.1;
        proxy_buffering off;
        proxy_set_header Connection "";
        proxy_set_header Host $http_host;
        proxy_set_header X-Request-ID $request_id;
        proxy_set_header X-Real-IP $remote_addr;
        proxy_set_header X-Forwarded-For $remote_addr;
        proxy_set_header X-Forwarded-Host $http_host;
        proxy_set_header X-Forwarded-Port $server_port;
        proxy_set_header X-Forwarded-Proto $scheme;
        proxy_set_header X-Forwarded-Scheme $scheme;
        proxy_set_header X-Scheme $scheme;
        proxy_pass http://app;
    }
}
`, backendIP, backendPort, port))
}

// launchGenkan writes no status unless told to, as Traefik does not by default: it would keep the API server busy.
func (r *run) launchGenkan(workers int, flags ...string) *proxy {
	return launchAs(r.fleet.Genkan, workers, flags...)
}

func launchAs(g *harness.Genkan, workers int, flags ...string) *proxy {
	g.Configure(harness.Map{"worker-processes": strconv.Itoa(workers)})
	g.Launch(append([]string{"--update-status=false"}, flags...)...)
	p := &proxy{name: "Genkan", port: g.HTTPPort, leader: g.PID(), log: g.Stdout, stop: g.Stop}
	if g.TwoProcesses {
		p.watcher = g.WatcherParent()
	}
	return p
}

// launchTraefik switches off the two seconds that Traefik waits between changes, so that only its work is timed.
func (r *run) launchTraefik() *proxy {
	dir, port := harness.TempDir(r), harness.FreePort()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	harness.Check(r, os.WriteFile(kubeconfig, r.fleet.server.Environment.KubeConfig, 0o600))
	cmd := exec.Command("traefik", fmt.Sprint("--entrypoints.web.address=:", port),
		"--providers.kubernetesingress.ingressclass="+r.fleet.Class, "--providers.providersthrottleduration=0",
		"--accesslog.bufferingsize=100", "--global.checknewversion=false", "--global.sendanonymoususage=false")
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig)
	return launch(r.T, "Traefik", port, dir, cmd)
}
