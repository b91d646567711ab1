package cli

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"flag"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

var update = flag.Bool("update", false, "write what the commands print into the scripts")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"genkan": func() { os.Exit(Main()) }})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", UpdateScripts: *update,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "gzip": gzipTwice, "tlssecret": tlsSecret},
		Setup: func(env *testscript.Env) error {
			dir, err := os.MkdirTemp("", "genkan-test-") //nolint:usetesting // a test's own folder is too deep for a Unix socket
			env.Setenv("TMPDIR", dir)
			env.Defer(func() { _ = os.RemoveAll(dir) })
			return errors.Join(err, os.Chmod(dir, 0o755))
		},
	})
}

// exits STATUS PROGRAM ARG... is exec for one exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status, err := 0, ts.Exec(args[1], args[2:]...)
	if failure, is := errors.AsType[*exec.ExitError](err); is {
		status, err = failure.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("the exit status is %d, want %s", status, args[0])
	}
}

// tlssecret NAME HOST DAYS writes NAME.json, a Secret whose certificate has that many days left.
func tlsSecret(ts *testscript.TestScript, _ bool, args []string) {
	days, err := strconv.Atoi(args[2])
	ts.Check(err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ts.Check(err)
	template := &x509.Certificate{DNSNames: args[1:2], NotAfter: time.Now().AddDate(0, 0, days)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	ts.Check(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	ts.Check(err)
	text, err := json.Marshal(map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": map[string]string{"name": args[0]},
		"data": map[string][]byte{
			"tls.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
			"tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
		},
	})
	ts.Check(errors.Join(err, os.WriteFile(ts.MkAbs(args[0]+".json"), text, 0o600)))
}
