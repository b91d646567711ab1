package preflight

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// testTimeout limits one run of `nginx -t`.
const testTimeout = 30 * time.Second

// Tester runs `nginx -t`, in a private folder that is gone afterwards.
type Tester struct {
	install *nginx.Install
	// absent holds the directives that the image's NGINX has and this one lacks. missing holds such variables,
	// and those whose declarations were left out.
	absent, missing map[string]bool
}

// NewTester finds NGINX. binary may be empty.
func NewTester(ctx context.Context, binary string) (*Tester, error) {
	install, err := nginx.Find(ctx, binary)
	if err != nil {
		return nil, err
	}
	if install.Binary, err = filepath.Abs(install.Binary); err != nil {
		return nil, err
	}
	return &Tester{install: install, absent: map[string]bool{}, missing: map[string]bool{}}, nil
}

// Lacks reports whether tests have left a directive out, as this machine's NGINX does not have it.
func (t *Tester) Lacks(directive string) bool { return t.absent[directive] }

// Refusal returns the first thing in the whole nginx.conf that NGINX would refuse and Inspect can find, or nil.
func (c *Conf) Refusal() error { return c.RefusalOf(c.directives, Main, nil) }

// RefusalOf is Refusal for one snippet. If there is a tester, variables are left to it.
func (c *Conf) RefusalOf(list []nginxconf.Directive, place Place, tester *Tester) error {
	for _, problem := range c.Inspect(list, place) {
		if problem.Effect == Refused && (tester == nil || problem.kind != aVariable) { // NGINX knows better where a $ starts one
			return &nginx.Refusal{Reason: problem.Text}
		}
	}
	return nil
}

var (
	unknownDirective = regexp.MustCompile(`^unknown directive "(\w+)"|^"(\w+)" directive is not allowed here`)
	unknownVariable  = regexp.MustCompile(`^unknown "(\w+)" variable`)
	undeclared       = regexp.MustCompile(`zero size shared memory zone|zone ".*" is unknown|unknown log format`)
)

// Test runs `nginx -t` on a whole nginx.conf. If the fault is the configuration's, the error is an *nginx.Refusal.
func (t *Tester) Test(ctx context.Context, c *Conf) error {
	if err := c.RefusalOf(c.directives, Main, t); err != nil {
		return err
	}
	for {
		err := t.run(ctx, c)
		refusal, refused := errors.AsType[*nginx.Refusal](err)
		if !refused {
			return err
		}
		directive, variable := unknownDirective.FindStringSubmatch(refusal.Reason), unknownVariable.FindStringSubmatch(refusal.Reason)
		switch {
		case directive != nil && t.mayLack(directive[1]+directive[2]):
			t.absent[directive[1]+directive[2]] = true
		case variable != nil && !t.missing[variable[1]] && c.mayKnowVariable(variable[1]):
			t.missing[variable[1]] = true
		case variable != nil:
			in := &inspection{Conf: c}
			in.lacks(aVariable, variable[1], Refused, declareVariable)
			return &nginx.Refusal{Reason: in.problems[0].Text}
		case c.includes && undeclared.MatchString(refusal.Reason):
			return fmt.Errorf("nginx -t needs a file that is included (%s)", refusal.Reason)
		default:
			return refusal
		}
	}
}

// mayLack reports whether an unknown directive may be missing only from this machine's NGINX, and so is not an error in the text.
func (t *Tester) mayLack(directive string) bool {
	return !t.absent[directive] && slices.ContainsFunc(definitions()[directive], func(def definition) bool {
		_, err := t.install.Module(def.module)
		return def.newer || def.module != builtIn && err != nil
	})
}

func (c *Conf) mayKnowVariable(text string) bool {
	_, wasThere := adviceFor(aVariable, text)
	return c.knowsVariable(text, data) || (c.includes || c.loads) && !wasThere
}

func (t *Tester) run(ctx context.Context, c *Conf) error {
	safe := &sanitizer{Conf: c, install: t.install, absent: t.absent, written: map[string]string{standInCertificate: Certificate()}}
	conf := safe.block(c.directives, Main)
	for i, block := range conf {
		for _, variable := range slices.Sorted(maps.Keys(t.missing)) {
			place := Place(block.Name)
			if (place == HTTP || place == Stream) && c.needsStandIn(variable, place) {
				conf[i].Block = append(conf[i].Block, nginxconf.Directive{Name: "map", Args: []string{"", "$" + variable}, HasBlock: true})
			}
		}
	}
	safe.written["nginx.conf"] = nginxconf.Format(conf) + "pid nginx.pid;\nlock_file nginx.lock;\n"
	err := t.exec(ctx, safe.written)
	if refusal, refused := errors.AsType[*nginx.Refusal](err); refused {
		refusal.Reason = strings.NewReplacer(safe.addresses...).Replace(refusal.Reason)
	}
	return err
}

// needsStandIn keeps a variable that one test has missed out of the tests in which it is truly unknown, or NGINX's own.
func (c *Conf) needsStandIn(variable string, place Place) bool {
	if isNGINXVariable(variable, place) {
		return place == HTTP && variable == "http3" || strings.HasPrefix(variable, "proxy_protocol_tlv_") // newer than Debian 12's NGINX
	}
	return c.has(aVariable, variable, place) || c.includes || c.loads
}

// Regexes returns the reason for each pattern that PCRE refuses.
func (t *Tester) Regexes(ctx context.Context, patterns []string) (map[string]string, error) {
	return t.each(ctx, patterns, func(pattern string) string { return "location ~ " + nginxconf.Quote(pattern) + " { }" })
}

// Ciphers returns the reason for each cipher list that OpenSSL refuses.
func (t *Tester) Ciphers(ctx context.Context, lists []string) (map[string]string, error) {
	return t.each(ctx, lists, func(list string) string {
		return fmt.Sprintf("ssl_certificate %s; ssl_certificate_key %[1]s; ssl_ciphers %s;", standInCertificate, nginxconf.Quote(list))
	})
}

// each tests the texts in one run, each in its own server block. If NGINX refuses the run, it bisects them.
func (t *Tester) each(ctx context.Context, texts []string, write func(string) string) (map[string]string, error) {
	if len(texts) == 0 {
		return map[string]string{}, nil
	}
	var conf strings.Builder
	conf.WriteString("pid nginx.pid; events { } http { access_log off;\n")
	for _, module := range []string{"client_body", "proxy", "fastcgi", "scgi", "uwsgi"} {
		fmt.Fprintf(&conf, "%s_temp_path %[1]s;\n", module)
	}
	for _, text := range texts {
		fmt.Fprintf(&conf, "server { listen unix:socket; %s }\n", write(text))
	}
	err := t.exec(ctx, map[string]string{"nginx.conf": conf.String() + "}\n", standInCertificate: Certificate()})
	refusal, refused := errors.AsType[*nginx.Refusal](err)
	if !refused {
		return map[string]string{}, err
	} else if len(texts) == 1 {
		return map[string]string{texts[0]: refusal.Reason}, nil
	}
	reasons, firstErr := t.each(ctx, texts[:len(texts)/2], write)
	more, err := t.each(ctx, texts[len(texts)/2:], write)
	maps.Copy(reasons, more)
	return reasons, cmp.Or(firstErr, err)
}

func (t *Tester) exec(ctx context.Context, files map[string]string) error {
	dir, err := os.MkdirTemp("", "genkan-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for file, content := range files {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(content), 0o600); err != nil {
			return err
		}
	}
	limited, cancel := context.WithTimeout(ctx, testTimeout)
	defer cancel()
	test := exec.CommandContext(limited, t.install.Binary, "-t", "-q", "-e", "stderr", "-p", dir+"/", "-c", "nginx.conf")
	test.Dir, test.Env, test.WaitDelay = dir, []string{}, time.Second
	output, err := test.CombinedOutput()
	exit, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case limited.Err() != nil:
		return fmt.Errorf("nginx -t did not end: %w", limited.Err())
	case ran && exit.Exited():
		return refusalIn(string(output), files["nginx.conf"])
	case err != nil:
		return fmt.Errorf("nginx -t failed: %w", err)
	}
	return nil
}

var (
	standInFile = regexp.MustCompile(`File: rules-\w+\. `)
	placeInConf = regexp.MustCompile(` in \S*nginx\.conf:(\d+)`)
)

// refusalIn leaves out the names of the stand-in files.
func refusalIn(output, conf string) *nginx.Refusal {
	refusal := nginx.RefusalIn(placeInConf.ReplaceAllString(standInFile.ReplaceAllString(output, ""), ""))
	if places := placeInConf.FindAllStringSubmatch(output, -1); places != nil {
		number, _ := strconv.Atoi(places[len(places)-1][1])
		refusal.Locate(conf, number)
	}
	return refusal
}

// Certificate returns a throwaway certificate and its key, as PEM.
var Certificate = sync.OnceValue(func() string {
	// None of this can fail, with a curve and a template that never change.
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().AddDate(1, 0, 0)}
	certificate, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, _ := x509.MarshalPKCS8PrivateKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})) + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
})
