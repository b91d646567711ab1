package nginx

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/genkan-ingress/genkan/internal/model"
)

// Options is what stays the same for as long as Genkan runs.
type Options struct {
	Binary, RuntimeDir  string
	HTTPPort, HTTPSPort int
	Passthrough, HTTP3  bool
	// Counting is nil if requests are not counted.
	Counting *model.Counting
	// StreamResolver is the address of the DNS server that lists streams' endpoints.
	StreamResolver string
	// Stderr takes NGINX's messages in place of standard error.
	Stderr io.Writer
}

// NGINX is one NGINX and its runtime folder. Client, Paths and what concerns its processes are safe for concurrent use; the rest is not.
type NGINX struct {
	Install *Install
	*Client
	options Options
	folder  *folder
	machine machine
	// failedProbes holds the names of the probes that this NGINX has failed.
	failedProbes map[string]bool
	// quicKey is the content of quic_host_key.
	quicKey string
	// snapshot is a file in memory that NGINX inherits, so keys never reach a disk and a full one stops nothing.
	snapshot *os.File
	// stdout is NGINX's. If that is a pipe of our own, copied is closed once the pipe has been copied to its end.
	stdout *os.File
	copied chan struct{}

	supervisor
	generation int
	loaded     *Conf
}

// loadTimeout is how long NGINX may take to run a configuration that it has already accepted.
const loadTimeout = 30 * time.Second

// New prepares the runtime folder and probes NGINX. It leaves nothing running.
func New(ctx context.Context, options Options) (*NGINX, error) {
	snapshot, err := fileInMemory("genkan-snapshot")
	if err != nil {
		return nil, err
	}
	install, err := Find(ctx, options.Binary)
	if err != nil {
		return nil, errors.Join(err, snapshot.Close())
	}
	n := &NGINX{Install: install, options: options, machine: inspectMachine(), snapshot: snapshot, quicKey: rand.Text()}
	if n.folder, err = openFolder(options.RuntimeDir); err != nil {
		return nil, errors.Join(err, n.snapshot.Close())
	}
	if types := filepath.Join(install.confDir, "mime.types"); unix.Access(types, unix.R_OK) == nil {
		n.folder.MIMETypes = types
	}
	n.Client = NewClient(n.folder.Control)
	if n.failedProbes, err = n.probe(ctx); err == nil {
		err = n.openStdout()
	}
	if err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// openStdout gives NGINX a pipe of our own if it could not open the real standard output by name.
func (n *NGINX) openStdout() error {
	if n.stdout = os.Stdout; canReopenStdout() {
		return nil
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	n.stdout, n.copied = writer, make(chan struct{})
	go func() {
		defer close(n.copied)
		defer reader.Close()
		_, _ = io.Copy(struct{ io.Writer }{os.Stdout}, struct{ io.Reader }{reader}) // a splice would hold the pipe's lock while it waits
	}()
	return nil
}

// Stdout returns what NGINX writes its standard output to.
func (n *NGINX) Stdout() *os.File { return n.stdout }

// OwnPorts lists the ports of HTTP, HTTPS and HTTP/3.
func (n *NGINX) OwnPorts() []model.Stream {
	ports := []model.Stream{{Port: n.options.HTTPPort}, {Port: n.options.HTTPSPort}}
	if n.options.HTTP3 {
		ports = append(ports, model.Stream{Port: n.options.HTTPSPort, UDP: true})
	}
	return ports
}

// Paths names NGINX's files.
func (n *NGINX) Paths() Paths { return n.folder.Paths }

// Close ends NGINX at once if it still runs, and clears the runtime folder of keys and sockets.
func (n *NGINX) Close() {
	n.kill()
	if n.copied != nil {
		_ = n.stdout.Close()
		select {
		case <-n.copied:
		case <-time.After(100 * time.Millisecond):
		}
	}
	_ = n.snapshot.Close()
	n.folder.close()
}

// Render renders a plan. Its error is a *Refusal.
func (n *NGINX) Render(plan *Plan) (*Conf, error) { return n.render("", plan, n.http3(plan)) }

func (n *NGINX) render(part string, plan *Plan, http3 *model.HTTP3) (*Conf, error) {
	data := n.data(plan, http3)
	conf, err := plan.Template.render(part, data, n.Install)
	if err == nil && data.HTTP3() && !data.opensQUIC(conf.Text) {
		data = n.data(plan, templateLacksQUIC(plan.Template))
		conf, err = plan.Template.render(part, data, n.Install)
	}
	switch {
	case err != nil:
		return nil, renderRefusal(err)
	case len(data.Servers[0].Listen) == 0:
		return nil, &Refusal{Reason: "there is no address to listen on"}
	case !strings.Contains(conf.Text, n.folder.Control) || !strings.Contains(conf.Text, "genkan.init("):
		return nil, &Refusal{Origin: plan.Template.Name, Reason: `the template must call {{ template "lua" . }} and {{ template "control" . }} in its http block`}
	}
	if refusal := n.checkGatewayPorts(data, plan, conf.Text); refusal != nil {
		return nil, refusal
	}
	conf.boot = newBoot(plan, data, conf.Text)
	conf.boot.Counting, conf.boot.FailedProbes = n.options.Counting, n.failedProbes
	return conf, nil
}

// Runs reports whether NGINX runs this very text.
func (n *NGINX) Runs(conf *Conf) bool { return n.loaded != nil && n.loaded.Text == conf.Text }

func (n *NGINX) arguments(conf string, more ...string) []string {
	return append([]string{"-p", n.folder.Dir + "/", "-e", "stderr", "-c", conf}, more...)
}

// Test has NGINX check a configuration. If the fault is the configuration's, the error is a *Refusal.
func (n *NGINX) Test(ctx context.Context, conf *Conf) error {
	draft := n.folder.Conf + ".test"
	defer os.Remove(draft)
	files := map[string][]byte{draft: []byte(conf.Text)}
	for path, content := range conf.files {
		files[path] = []byte(content)
	}
	if err := writeFiles(files); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*loadTimeout)
	defer cancel()
	test := exec.CommandContext(ctx, n.Install.Binary, n.arguments(draft, "-t", "-q")...)
	test.WaitDelay = time.Second
	output, err := test.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran && !errors.Is(ctx.Err(), context.Canceled) {
		return conf.refusal(string(output) + when(len(output) == 0, "nginx -t ended with "+err.Error()))
	}
	return err
}

// Load starts NGINX on a tested configuration, or reloads it. It returns once only the
// new workers accept connections. snapshot writes the whole model, and is needed at a
// start and when the shared dict changes its size; otherwise it may be nil.
func (n *NGINX) Load(ctx context.Context, conf *Conf, snapshot func(io.Writer) error) error {
	running := n.Running()
	if running || !n.Runs(conf) {
		n.generation++
		conf.boot.Generation = n.generation
	} else {
		conf = n.loaded // its files are in place, so a full disk does not matter
	}
	err := n.write(conf)
	if err == nil && snapshot != nil {
		defer n.snapshot.Truncate(0) //nolint:errcheck // it only frees memory
		err = errors.Join(n.snapshot.Truncate(0), snapshot(io.NewOffsetWriter(n.snapshot, 0)))
	}
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	if err == nil && running {
		err = n.reload(ctx, conf)
	} else if err == nil {
		err = n.start(ctx, conf)
	}
	if err != nil {
		if n.loaded != nil {
			_ = n.write(n.loaded) // for `genkan conf` and Restart, which tries again
		}
		return err
	}
	n.loaded = conf
	n.removeUnusedFiles()
	return nil
}

// Restart starts NGINX again on the configuration that it last ran.
func (n *NGINX) Restart(ctx context.Context, snapshot func(io.Writer) error) error {
	return n.Load(ctx, n.loaded, snapshot)
}

func (n *NGINX) write(conf *Conf) error {
	text, err := json.Marshal(conf.boot)
	if err != nil {
		return err
	}
	return writeFiles(map[string][]byte{filepath.Join(n.folder.Dir, "boot.json"): text, n.folder.Conf: []byte(conf.Text)})
}

func (n *NGINX) removeUnusedFiles() {
	paths, _ := filepath.Glob(filepath.Join(n.folder.filesDir(), "*"))
	for _, path := range paths {
		if _, used := n.loaded.files[path]; !used {
			_ = os.Remove(path) // it is tried again at the next reload
		}
	}
}

func (n *NGINX) start(ctx context.Context, conf *Conf) error {
	hops, _ := filepath.Glob(n.folder.hopSocket("*"))
	for _, socket := range append(hops, n.folder.Control, n.folder.Relay, n.folder.Terminate, n.folder.TerminateStream, n.folder.Passthrough) {
		_ = os.Remove(socket) // a killed NGINX leaves them behind
	}
	control, err := listenPrivately(n.folder.Control)
	if err != nil {
		return fmt.Errorf("open %s: %w", n.folder.Control, err)
	}
	cmd := exec.Command(n.Install.Binary, n.arguments(n.folder.Conf)...) //nolint:noctx // the supervisor ends it, in stages
	cmd.ExtraFiles = []*os.File{control, n.snapshot}
	cmd.Env = append(os.Environ(), "NGINX=3;") // NGINX takes the sockets that this variable lists
	cmd.Stdout, cmd.Stderr = n.stdout, cmp.Or[io.Writer](n.options.Stderr, os.Stderr)
	if err := errors.Join(n.launch(cmd), control.Close()); err != nil {
		return err
	}
	if err := n.await(ctx, func(ctx context.Context) bool { return n.answersUnder(ctx, conf) }); err != nil {
		n.kill()
		return fmt.Errorf("NGINX did not start, and its own messages say why: %w", err)
	}
	return nil
}

func (n *NGINX) answersUnder(ctx context.Context, conf *Conf) bool {
	n.disconnect()
	status, err := n.Status(ctx)
	return err == nil && status.Generation == conf.boot.Generation
}

func (n *NGINX) reload(ctx context.Context, conf *Conf) error {
	old := n.workers()
	n.signal(syscall.SIGHUP)
	if err := n.await(ctx, func(ctx context.Context) bool { return !anyAccepts(old) && n.answersUnder(ctx, conf) }); err != nil {
		return fmt.Errorf("NGINX did not reload, and its own messages say why: %w", err)
	}
	return nil
}

// Drain closes the public ports and lets the workers finish their connections, while
// the control socket stays open so that they still get changes. It returns a channel
// that is closed once they have. Call Quit after that.
func (n *NGINX) Drain(ctx context.Context, plan *Plan) <-chan struct{} {
	old, done := n.workers(), make(chan struct{})
	builtin, _ := ParseTemplate("", "")
	draining := *plan
	draining.Template, draining.Pools = builtin, model.Pools{}
	conf, err := n.render("draining", &draining, nil)
	if err == nil {
		err = n.Load(ctx, conf, nil)
	}
	if err != nil {
		n.signal(syscall.SIGQUIT) // they drain all the same, only without changes
	}
	go func() {
		defer close(done)
		_ = n.await(ctx, func(context.Context) bool { return !AnyRuns(old) })
	}()
	return done
}
